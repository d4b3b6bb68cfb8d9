// The report. Its data, and as much sound as fits, are inside the page.

const report = JSON.parse(document.getElementById("data").textContent);
const embeddedBlobs = [];

function embeddedExcerpt({ file, from, to, end, sound }) {
  if (sound !== null) {
    const bytes = () => Uint8Array.from(atob(report.sounds[sound]), (character) => character.charCodeAt(0));
    const load = async () => ({
      blob: (embeddedBlobs[sound] ??= new Blob([bytes()], { type: "audio/mpeg" })),
      offset: from,
    });
    return { from, to, load, note: cutShortNote(from, to, end) };
  }
  if (!file.url)
    return {
      from,
      to,
      load: () =>
        Promise.reject(new Error(`No sound: ${printable(file.problem || "it was not read from a file")}.`)),
    };
  return {
    from,
    to: Math.max(to, end), // The original has no reason to be cut short.
    load: async () => ({ url: file.url, offset: 0 }),
    note: "Left out to keep the page small. This plays the original file, as it is now.",
    unplayable:
      "Left out to keep the page small, and this browser cannot open the original. --extract saves it.",
  };
}

const view = new ResultsView({ ...report, excerpt: embeddedExcerpt });
document.title = view.title;
document.body.append(element("main", {}, view.node));
view.update();
addEventListener("hashchange", () => view.update());
