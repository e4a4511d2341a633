// Finding the dlfc program. Nothing here needs VS Code, so plain Node can test it.

const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");

const IS_WINDOWS = process.platform === "win32";
const IN_ENVIRONMENT = path.join(".venv", IS_WINDOWS ? "Scripts" : "bin", "dlfc");

/**
 * The absolute path of the program, or undefined.
 *
 * `folders` are the workspace's folders if the user trusts them, and otherwise none. Opening a
 * stranger's folder must not run a program from it, so no path is taken from the current folder.
 */
function locate(setting, folders, searchPath = process.env.PATH ?? "") {
  const inEach = (places, name) => places.map((place) => path.join(place, name));
  const onPath = (name) => inEach(searchPath.split(path.delimiter), name);
  const given = setting
    .trim()
    .replace(/^~(?=[\\/])/, () => os.homedir())
    .replace(/^\$\{workspaceFolder\}/, ".");
  let candidates;
  if (!given) candidates = [...inEach(folders, IN_ENVIRONMENT), ...onPath("dlfc")];
  else if (path.isAbsolute(given)) candidates = [given];
  else if (path.basename(given) === given) candidates = onPath(given);
  else candidates = inEach(folders, given);
  return candidates
    .filter((file) => path.isAbsolute(file))
    .map((file) => (IS_WINDOWS && !path.extname(file) ? `${file}.exe` : file))
    .find(isProgram);
}

function isProgram(file) {
  try {
    fs.accessSync(file, fs.constants.X_OK);
    return fs.statSync(file).isFile();
  } catch {
    return false;
  }
}

module.exports = { locate };
