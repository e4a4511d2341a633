// The grammar in VS Code's own engine. The Pygments lexer is tested on the same lines.

const assert = require("node:assert");
const fs = require("node:fs");
const path = require("node:path");
const { test } = require("node:test");
const oniguruma = require("vscode-oniguruma");
const textmate = require("vscode-textmate");

const SCOPES = {
  argument: "variable.parameter.dl",
  arrow: "keyword.operator.arrow.dl",
  comment: "comment.line.number-sign.dl",
  constant: "constant.language.dl",
  context: "variable.language.dl",
  definition: "entity.name.type.dl",
  function: "support.function.dl",
  keyword: "keyword.control.dl",
  label: "entity.name.tag.label.dl",
  layer: "support.class.layer.dl",
  module: "entity.name.namespace.dl",
  name: "source.dl",
  number: "constant.numeric.dl",
};

const engine = fs.readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm"));
const grammar = new textmate.Registry({
  onigLib: oniguruma.loadWASM(engine).then(() => oniguruma),
  loadGrammar: async () => require("../syntaxes/dl.tmLanguage.json"),
}).loadGrammar("source.dl");

async function tokensOf(line) {
  return (await grammar).tokenizeLine(line, textmate.INITIAL).tokens;
}

for (const [line, kinds] of Object.entries(require("./lines.json"))) {
  test(line, async () => {
    const tokens = await tokensOf(line);
    for (const [word, kind] of Object.entries(kinds)) {
      const token = tokens.find((each) => line.slice(each.startIndex, each.endIndex).trim() === word);
      assert.equal(token?.scopes.at(-1), SCOPES[kind], word);
    }
  });
}

test("a string is invalid, and nothing in the examples is", async () => {
  const isInvalid = async (line) =>
    (await tokensOf(line)).some((token) => token.scopes.includes("invalid.illegal.dl"));
  assert.ok(await isInvalid('padding="same"'));
  const folder = path.join(__dirname, "..", "..", "..", "examples");
  for (const name of fs.readdirSync(folder).filter((each) => each.endsWith(".dl"))) {
    for (const line of fs.readFileSync(path.join(folder, name), "utf8").split("\n")) {
      assert.ok(!(await isInvalid(line)), line);
    }
  }
});
