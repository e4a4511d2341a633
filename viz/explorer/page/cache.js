// The state that the pass `decode` keeps from one token to the next.

const STATE_KINDS = {
  keys: "Keys",
  values: "Values",
  state: "The state of a cell",
  "earlier steps": "The steps that a window looks back at",
  result: "The encoder's results, computed once",
};

// A cache gets a row for each token. Any other state keeps its size.
function stateRow({ kind, count: copies, shape, bytes, rows }, tokens) {
  const isFilling = rows && tokens;
  return html("div.state", {},
    html("b", {}, STATE_KINDS[kind] ?? capitalized(kind)),
    html("span", {}, `${copies > 1 ? `${copies} × ` : ""}${shape}: ${byteSize(bytes)}`),
    isFilling && html("span.track", {}, html("i", { style: `width: ${(100 * (tokens - 1)) / rows}%` }), html("i.new", { style: `width: ${100 / rows}%` })),
    rows && html("span.note", {}, isFilling && `The last token reads ${count(tokens - 1)} kept rows and writes one, of ${count(rows)}. `, `Each token adds ${byteSize(bytes / rows)}.`));
}

function cacheView() {
  if (!data.cache) return null;
  const { states, tokens } = data.cache;
  const title = states.some((each) => each.rows) ? "The KV cache" : "The state";
  return html("div.cache", {}, html("h3", {}, `${title}: ${byteSize(total(states, "bytes"))}`), states.map((each) => stateRow(each, tokens)));
}
