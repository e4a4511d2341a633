const assert = require("node:assert");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { after, test } = require("node:test");
const { locate } = require("../locate");

const IS_WINDOWS = process.platform === "win32";
const root = fs.mkdtempSync(path.join(os.tmpdir(), "dlfc-"));
const [folder, bin] = [path.join(root, "work space"), path.join(root, "bin")];
const scripts = path.join(".venv", IS_WINDOWS ? "Scripts" : "bin");

function programIn(place) {
  const file = path.join(place, IS_WINDOWS ? "dlfc.exe" : "dlfc");
  fs.mkdirSync(place, { recursive: true });
  fs.writeFileSync(file, "", { mode: 0o755 });
  return file;
}

const [inEnvironment, onPath] = [programIn(path.join(folder, scripts)), programIn(bin)];
programIn(folder);
process.chdir(folder);
after(() => {
  process.chdir(os.tmpdir());
  fs.rmSync(root, { recursive: true });
});

test("the setting comes first, then the folder's environment, then the PATH", () => {
  assert.equal(locate(onPath, [folder], ""), onPath);
  assert.equal(locate("dlfc", [folder], bin), onPath);
  assert.equal(locate(`\${workspaceFolder}/${scripts}/dlfc`, [folder], bin), inEnvironment);
  assert.equal(locate("", [folder], bin), inEnvironment);
  assert.equal(locate("", [root], bin), onPath);
});

test("a wrong setting is not passed over", () => {
  assert.equal(locate(path.join(root, "missing"), [folder], bin), undefined);
  assert.equal(locate(bin, [folder], bin), undefined);
});

test("nothing is taken from a folder that is not trusted", () => {
  for (const setting of ["", "dlfc", "./dlfc", `${scripts}/dlfc`]) {
    assert.equal(locate(setting, [], ["", "."].join(path.delimiter)), undefined);
  }
});

test("an untrusted folder cannot change the setting", () => {
  const { capabilities, contributes } = require("../package.json");
  assert.deepEqual(
    capabilities.untrustedWorkspaces.restrictedConfigurations,
    Object.keys(contributes.configuration.properties),
  );
});
