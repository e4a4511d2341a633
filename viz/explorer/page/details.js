// The chosen layers' worked arithmetic or, with none chosen, the network's figures.

const MOST_EXPLAINED = 8;

function pairs(entries) {
  return html("dl", {}, entries.map(([term, ...text]) => [html("dt", {}, term), html("dd", {}, text)]));
}

function layerDetails(layer) {
  const working = layer.working.map((line) => [line.subject, html("span.rule", {}, line.rule), html("b", {}, line.numbers)]);
  const seen = layer.field === "all" ? "the whole input" : `a field of ${layer.field} cells across on the input`;
  const hasField = layer.field && working.length && layer.sources.length;
  return html("article", {},
    html("h3", {}, categoryDot(layer), layer.name),
    html("p", {}, layer.title),
    pairs(hasField ? [...working, ["sees", seen]] : working));
}

function detailsPanel() {
  const pane = html("div.scroll.padded", { tabindex: 0, "aria-live": "polite" });
  redraws.selection.push(() => {
    const layers = chosenLayers();
    const sums = `${count(layers.length)} layers, with ${count(total(layers, "params"))} parameters and ${compact(total(layers, "macs"))} MACs`;
    const more = layers.length - MOST_EXPLAINED;
    const parts = layers.length
      ? [layers.length > 1 && html("p.note", {}, sums), layers.slice(0, MOST_EXPLAINED).map(layerDetails), more > 0 && html("p.note", {}, `and ${count(more)} more`)]
      : [html("p.note", {}, "Choose a line, a card or a row to see its arithmetic."), pairs(data.network.facts)];
    pane.replaceChildren(html("div", {}, parts));
    pane.scrollTop = 0;
  });
  return panel("details", "Arithmetic", null, pane);
}
