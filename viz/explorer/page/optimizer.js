// The optimizer, pass by pass.

const timesIn = (groups) => groups.reduce((sum, group) => sum + group.places.length, 0);

function passList(show) {
  const rows = data.passes.map((pass) => {
    const [done, refused] = [timesIn(pass.rewrites), timesIn(pass.refusals)];
    const pick = () => {
      markChosen(row, rows);
      show(pass);
    };
    const row = html(done || refused ? "div.entry" : "div.entry.idle", { role: "option", "aria-selected": pass.name === state.pass, onclick: pick },
      html("code", {}, pass.name),
      refused > 0 && html("span.badge.refused", { title: "Refused" }, `${refused} no`),
      done > 0 && html("span.badge", { title: "Rewrites" }, done));
    return row;
  });
  return panel("list", "Passes", null, navigable(html("div.scroll", { role: "listbox", "aria-label": "Passes" }, rows), ".entry"));
}

function tile(title, value, remark) {
  return html("div.figure", {}, html("span", {}, title), html("b", {}, value), html("span", {}, remark));
}

function saving(title, before, after, format) {
  const change = after === before ? "no change" : after < before ? `${format(before - after)} saved` : `${format(after - before)} more`;
  const figures = after === before ? format(after) : `${format(before)} → ${format(after)}`;
  return tile(title, figures, change);
}

function measuredDifference(pass) {
  const title = "Change in the output";
  if (pass.difference === null) return tile(title, "not run", "");
  const basis = `of the largest, on ${data.sample ? "the input" : "a random input"}`;
  return tile(title, pass.difference ? pass.difference.toExponential(0) : "none", basis);
}

function reasons(title, groups, sentence) {
  return groups.length > 0 && [
    html("h3", {}, title),
    groups.map((group) => html("article", {},
      html("p", {}, sentence(group.reason)),
      group.algebra && html("p.algebra", {}, group.algebra),
      navigable(html("div.chips", {}, group.places.map((place) => link(html("button", { type: "button" }, place.text), place.layers))), "button", LEFT_AND_RIGHT))),
  ];
}

function passStory(pass) {
  const { before, after } = pass;
  return html("div", {},
    html("p.lead", {}, pass.summary),
    html("pre.example", {}, pass.example),
    html("div.figures", {},
      saving("Nodes", before.operations, after.operations, count),
      saving("MACs", before.macs, after.macs, compact),
      saving("Results and weights", before.bytes, after.bytes, byteSize),
      measuredDifference(pass)),
    reasons("Done", pass.rewrites, (reason) => `${capitalized(reason)}.`) || html("p.note", {}, "It changed nothing in this network."),
    reasons("Refused", pass.refusals, (reason) => `Not here: ${reason}.`));
}

function optimizerTab(place) {
  const current = data.passes.find((pass) => pass.name === state.pass) ?? data.passes.find((pass) => pass.rewrites.length) ?? data.passes[0];
  const story = html("div.scroll.padded", { tabindex: 0 });
  const stages = { before: viewport("The graph before the pass"), after: viewport("The graph after the pass") };
  const show = (pass) => {
    state.pass = pass.name;
    story.replaceChildren(passStory(pass));
    for (const [side, stage] of Object.entries(stages)) stage.show(flow(pass[side].nodes), `${pass.name} ${side}`, false);
    showSelection();
  };
  state.pass = current.name;
  place(html("div.optimizer", {},
    passList(show),
    panel("story", "What it did", null, story),
    panel("before", "Before", html("span.key", {}, "changed or removed"), stages.before.element),
    panel("after", "After", html("span.key", {}, "changed or new"), stages.after.element)));
  show(current);
}
