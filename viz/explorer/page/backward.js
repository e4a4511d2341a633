// The backward graph, as a figure and node by node.

function nodeLines(nodes) {
  return html("div", {}, nodes.map((node) => html("code", {}, node.text, node.gives && html("b", {}, `  ${node.gives}`))));
}

function backwardTab(place) {
  const { problem, rows, loss } = data.backward;
  if (problem) return place(html("div.empty", {}, html("p", {}, problem)));
  const list = html("div.scroll.follows", { role: "listbox", "aria-label": "Layers" }, rows.map((row) =>
    link(html("div.pair", { role: "option" },
      html("h3", {}, items.has(row.layer) ? row.layer : loss),
      nodeLines(row.forward),
      row.backward.length ? nodeLines(row.backward) : html("p.note", {}, "No gradient is needed here.")), [row.layer])));
  const stage = viewport("The forward and the backward pass");
  const drawn = data.backward.figure;
  place(html("div.backward", {},
    drawn && panel("diagram", "Down, and back up", null, stage.element),
    panel("nodes", "Each layer's forward nodes, and its gradient's", null, navigable(list, ".pair"))));
  if (drawn) stage.show(figure(drawn), "backward", true);
}
