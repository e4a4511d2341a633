// The source, in which a line stands for the steps that start on it.

const TOKENS = /(#.*)|\b(network|block|let|if|else|for|in|repeat|input|output)\b|([\p{L}\p{N}_.]+(?=\s*:))|(\b\d[\d.x]*(?:e-?\d+)?\b)|(->|→)/gu;
const TOKEN_KINDS = ["comment", "keyword", "label", "number", "arrow"];

function highlighted(line) {
  const parts = [];
  let done = 0;
  for (const match of line.matchAll(TOKENS)) {
    const kind = TOKEN_KINDS[match.slice(1).findIndex(Boolean)];
    parts.push(line.slice(done, match.index), html(`span.${kind}`, {}, match[0]));
    done = match.index + match[0].length;
  }
  return [...parts, line.slice(done)];
}

function sourcePanel() {
  const byLine = Map.groupBy(items.values(), (item) => item.line);
  const warnings = Map.groupBy(data.network.warnings, (warning) => warning.line);
  const rows = data.network.source.trimEnd().split("\n").map((text, index) => {
    const steps = byLine.get(index + 1) ?? [];
    const indent = `--indent: ${text.length - text.trimStart().length + 2}ch`;
    const row = html("div.line", { role: steps.length ? "option" : "presentation" },
      html("span.gutter", { "aria-hidden": true }, index + 1),
      html("code", { style: indent }, highlighted(text)));
    if (steps.length) link(row, steps.flatMap(namesIn), steps.map((step) => step.name));
    return [row, (warnings.get(index + 1) ?? []).map((each) => html("p.warning", {}, `warning: ${each.text}`))];
  });
  const lines = html("div.scroll.follows", { role: "listbox", "aria-label": "Lines of the source" }, rows);
  return panel("source", data.network.file, null, navigable(lines, "[role=option]"));
}
