// With --watch: asking the server for each new version. It answers when there is one.

async function watch() {
  const problem = document.getElementById("problem");
  let version = -1;
  for (;;) {
    let news;
    try {
      news = await (await fetch(`news?after=${version}`)).json();
    } catch {
      Object.assign(problem, { hidden: false, textContent: "dlfc has stopped, so this page no longer follows the file." });
      return;
    }
    if (news.version === version) continue;
    version = news.version;
    Object.assign(problem, { hidden: !news.problem, textContent: news.problem ?? "" });
    if (news.data && (!news.problem || !data)) {
      data = news.data;
      keepingScroll(drawPage);
    }
  }
}
