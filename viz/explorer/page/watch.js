// With --watch: asking the server for each new version, and carrying the reader's place over to it.

const RETRY_AFTER = 1000; // milliseconds

// The server answers when there is a new version.
async function watch() {
  let version = "";
  for (;;) {
    let news;
    try {
      news = await (await fetch(`news?after=${version}`)).json();
    } catch {
      showProblem("dlfc has stopped. This page follows the file again once dlfc is started at this address.");
      version = "";
      await new Promise((resume) => setTimeout(resume, RETRY_AFTER));
      continue;
    }
    if (news.version === version) continue;
    version = news.version;
    if (news.data && (!news.problem || !data)) {
      if (data) carryOver(data.network, news.data.network);
      data = news.data;
      keepingPlace(drawPage);
    }
    showProblem(news.problem ?? cautions());
  }
}

// An unlabelled layer is named by its number, so after an edit `conv2` may be another layer.
// The choice and the open blocks follow the layers and not their names.
function carryOver(before, after) {
  const renamed = new Map();
  const [oldLines, newLines] = [before, after].map(({ source, used }) =>
    new Map([{ file: "", source }, ...used].map((each) => [each.file, each.source.split("\n")])));
  const match = (olds, news) => {
    for (const [old, next] of aligned(olds.map((item) => traits(item, oldLines)), news.map((item) => traits(item, newLines)))) {
      renamed.set(old.name, next.name);
      if (old.children && next.children) match(old.children, next.children);
    }
  };
  match(before.items, after.items);
  state.chosen = state.chosen.flatMap((name) => renamed.get(name) ?? []);
  state.toggled = new Map([...state.toggled].filter(([name]) => renamed.has(name)).map(([name, open]) => [renamed.get(name), open]));
}

function traits({ name, call, shape, children, file, line }, lines) {
  const text = (lines.get(file)[line - 1] ?? "").trim();
  const local = name.split(".").at(-1);
  const labels = Array.from(text.matchAll(/([\p{L}\p{N}_.]+)\s*:/gu), ([, label]) => label.split(".").at(-1));
  return { name, call, shape, children, text, kind: call.split("(")[0], local, isLabelled: labels.includes(local) };
}

// 0 for two steps that cannot be the same one.
function likeness(a, b) {
  return a.kind !== b.kind ? 0 : 1 + 8 * (a.text === b.text) + 4 * (a.call === b.call) + 2 * (a.shape === b.shape) + (a.local === b.local);
}

// Pairs of an old step and a new one. A label settles it. The others are aligned as `diff` aligns lines:
// best[i][j] = max(best[i+1][j], best[i][j+1], best[i+1][j+1] + likeness(i, j)).
function aligned(allOlds, allNews) {
  const byLabel = new Map(allNews.filter((step) => step.isLabelled).map((step) => [step.local, step]));
  const pairs = allOlds.filter((step) => step.isLabelled && byLabel.has(step.local)).map((step) => [step, byLabel.get(step.local)]);
  const paired = new Set(pairs.flat());
  const [olds, news] = [allOlds, allNews].map((steps) => steps.filter((step) => !paired.has(step)));
  const best = Array.from({ length: olds.length + 1 }, () => new Uint32Array(news.length + 1));
  for (let i = olds.length - 1; i >= 0; i--) {
    for (let j = news.length - 1; j >= 0; j--) best[i][j] = Math.max(best[i + 1][j], best[i][j + 1], best[i + 1][j + 1] + likeness(olds[i], news[j]));
  }
  for (let i = 0, j = 0; i < olds.length && j < news.length; ) {
    const score = likeness(olds[i], news[j]);
    if (score && best[i][j] === best[i + 1][j + 1] + score) pairs.push([olds[i++], news[j++]]);
    else if (best[i][j] === best[i + 1][j]) i++;
    else j++;
  }
  return pairs;
}
