// The diagram: blocks that open one by one, or one of the figures for a paper.

function blocksPicture() {
  const shown = visibleItems().filter((item) => item.layers.length);
  const cards = shown.filter((item) => !isOpen(item));
  const cardOf = new Map(cards.flatMap((item, index) => namesIn(item).map((name) => [name, index])));
  const nodes = cards.map((item, index) => {
    const params = total(item.layers, "params");
    const busiest = item.layers.reduce((a, b) => (b.macs > a.macs ? b : a));
    return {
      title: item.children ? `▸ ${item.call || localName(item)}` : item.call,
      note: localName(item),
      hint: item.children && "Double-click to open",
      shape: item.shape,
      fact: params ? count(params) : "",
      category: busiest.category,
      layers: namesIn(item),
      names: [item.name],
      sources: item.layers.flatMap((layer) => layer.sources.map((name) => cardOf.get(name))).filter((at) => at !== index),
      open: () => (item.children ? setOpen([item], true) : item.parent && setOpen([item.parent], false)),
    };
  });
  const frames = shown.filter(isOpen).map((scope) => ({
    title: [localName(scope), scope.call].filter(Boolean).join(": "),
    level: scope.level,
    first: cardOf.get(scope.layers[0].name),
    last: cardOf.get(scope.layers.at(-1).name),
    close: () => setOpen([scope], false),
  }));
  return flow(nodes, frames);
}

function diagramPanel() {
  const { figures } = data.network;
  const stage = viewport("Diagram. Arrows choose a card, Enter opens or closes its block, Shift and arrows pan, + and − zoom.");
  if (!(state.style in figures)) state.style = "blocks";
  const draw = () => {
    const isBlocks = state.style === "blocks";
    stage.show(isBlocks ? blocksPicture() : figure(figures[state.style]), state.style, !isBlocks);
  };
  const names = Object.fromEntries(["blocks", ...Object.keys(figures)].map((key) => [key, capitalized(key)]));
  const styles = choices("Style", names, state.style, (style) => {
    state.style = style;
    draw();
    showSelection();
  });
  redraws.scopes.push(draw);
  return { element: panel("diagram", "Diagram", styles, stage.element), draw };
}

function networkTab(place) {
  const diagram = diagramPanel();
  place(html("div.network", {}, sourcePanel(), detailsPanel(), diagram.element, tablePanel()));
  diagram.draw();
}
