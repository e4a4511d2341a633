// Starts `dlfc lsp`, which does all the work apart from highlighting.

const { execFile } = require("node:child_process");
const os = require("node:os");
const { promisify } = require("node:util");
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");
const { locate } = require("./locate");

const SETTING = "dlfc.path";
const PATIENCE_MS = 60_000;

let client;
let outputChannel;
let queue = Promise.resolve(); // restarts take turns, or two servers could be left running

function activate(context) {
  outputChannel = vscode.window.createOutputChannel("dlfc");
  context.subscriptions.push(
    outputChannel,
    vscode.commands.registerCommand("dlfc.restart", restart),
    vscode.workspace.onDidGrantWorkspaceTrust(restart),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration(SETTING)) restart();
    }),
  );
  return restart();
}

function restart() {
  queue = queue
    .then(stop)
    .then(start)
    .catch((error) => outputChannel.appendLine(String(error)));
  return queue;
}

async function stop() {
  const running = client;
  client = undefined;
  if (running?.isRunning()) await running.stop().catch(() => {}); // it is killed if it hangs
}

async function start() {
  const { isTrusted, workspaceFolders = [] } = vscode.workspace;
  const setting = vscode.workspace.getConfiguration().get(SETTING) ?? "";
  const command = locate(setting, isTrusted ? workspaceFolders.map(({ uri }) => uri.fsPath) : []);
  if (!command) return void complain(notFound(setting, isTrusted));

  const options = { cwd: os.homedir() };
  try {
    await promisify(execFile)(command, ["lsp", "--help"], { ...options, timeout: PATIENCE_MS });
  } catch (error) {
    outputChannel.appendLine(error.message);
    return void complain(
      `${command} cannot start a language server. Upgrade dlfc, or set ${SETTING} to another one. ` +
        "The Output panel has the details.",
    );
  }
  const documentSelector = ["file", "untitled"].map((scheme) => ({ scheme, language: "dl" }));
  const server = { command, args: ["lsp"], options };
  client = new LanguageClient("dlfc", "dlfc", server, { documentSelector, outputChannel });
  await client.start();
}

function notFound(setting, isTrusted) {
  if (setting) return `${SETTING} is "${setting}", but there is no such program.`;
  const where = isTrusted
    ? "on the PATH or in this folder's .venv"
    : "on the PATH, and this folder's .venv is not used until you trust the folder";
  return `dlfc was not found ${where}. For shapes and errors, install it or set ${SETTING}.`;
}

async function complain(message) {
  const choice = await vscode.window.showWarningMessage(message, "Open Settings", "Try Again");
  if (choice === "Try Again") restart();
  else if (choice) vscode.commands.executeCommand("workbench.action.openSettings", SETTING);
}

module.exports = { activate, deactivate: () => queue.then(stop) };
