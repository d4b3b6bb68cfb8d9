"use strict";

const PAGE_SIZE = 20;
const MOST_IN_LEGEND = 12;
const SHADES = [[8, 6, 28], [80, 18, 123], [182, 54, 121], [251, 136, 97], [252, 253, 191]];
const { title, isAudio, files, clips, findings } = JSON.parse(document.getElementById("data").textContent);
const labelNumbers = new Map([...new Set(findings.map((finding) => finding.label))].map((label, number) => [label, number]));
let firstShown = 0;

// Strings among `children` become text nodes: nothing in the data is ever parsed as HTML.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function clock(time) {
  if (!isAudio) return String(time);
  const hundredths = Math.round(100 * time);
  const minutes = Math.floor(hundredths / 6000);
  const seconds = ((hundredths % 6000) / 100).toFixed(2).padStart(5, "0");
  return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${seconds}`;
}

const counted = (count, one, many) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
const colourOf = (label) => `hsl(${215 + 137.5 * labelNumbers.get(label)} 70% 48%)`;
const bytesOf = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));

function timeline(file, numbers) {
  const duration = numbers.reduce((most, number) => Math.max(most, findings[number].found.end), file.duration);
  const track = element("div", { className: "track" });
  for (const number of numbers) {
    const finding = findings[number];
    const { start, end } = finding.found;
    const mark = element("div", { className: "mark", title: `${finding.label} at ${clock(start)}` });
    mark.style.left = `${(100 * start) / duration}%`;
    mark.style.width = `${(100 * (end - start)) / duration}%`;
    mark.style.background = colourOf(finding.label);
    mark.onclick = () => goTo(number);
    track.append(mark);
  }
  const name = element("span", { className: "name", title: file.name }, file.short);
  return element("div", { className: "timeline" }, name, track, element("span", {}, clock(duration)));
}

function shade(level) {
  const position = (level / 256) * (SHADES.length - 1);
  const [low, high] = SHADES.slice(Math.floor(position));
  return [...low.map((value, channel) => value + (high[channel] - value) * (position % 1)), 255];
}
const PALETTE = Array.from({ length: 256 }, (_, level) => shade(level));

function spectrogram(clip) {
  const levels = bytesOf(clip.picture);
  const image = new ImageData(clip.columns, levels.length / clip.columns);
  levels.forEach((level, cell) => image.data.set(PALETTE[level], 4 * cell));
  const { width, height } = image;
  const canvas = element("canvas", { width, height, role: "img", ariaLabel: "Spectrogram" });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

function player(src, end = Infinity) {
  const audio = element("audio", { controls: true, preload: "metadata", src });
  audio.onplay = () => document.querySelectorAll("audio").forEach((other) => other !== audio && other.pause());
  // A browser stops at the end of a #t= fragment only once.
  audio.onpause = () => audio.currentTime >= end - 0.05 && audio.load();
  audio.onerror = () => audio.replaceWith(element("p", {}, "The file has moved, or this browser cannot play it."));
  return audio;
}

function sound({ file, clip: number, start, end }) {
  const clip = clips[number];
  const { url } = files[file];
  const why = url ? "No spectrogram." : "The audio was not there when this report was made.";
  const picture = clip ? spectrogram(clip) : element("div", { className: "absent" }, why);
  if (clip?.sound) {
    clip.url ??= URL.createObjectURL(new Blob([bytesOf(clip.sound)], { type: "audio/mpeg" }));
    return [picture, player(clip.url)];
  }
  return url ? [picture, player(`${url}#t=${start},${end}`, end)] : [picture];
}

function spanPanel(span) {
  const file = files[span.file];
  const name = element("span", { className: "name", title: file.name }, file.short);
  const caption = element("figcaption", {}, name, `${clock(span.start)} \u2013 ${clock(span.end)}`);
  return element("figure", {}, caption, ...(isAudio ? sound(span) : []));
}

function alignmentPanel({ alignment, example, found }) {
  if (!alignment) return element("figure", {});
  const [svg, line] = ["svg", "polyline"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  const height = example.end - example.start;
  svg.setAttribute("viewBox", `0 0 ${found.end - found.start} ${height}`);
  line.setAttribute("points", alignment.map(([up, across]) => `${across},${height - up}`).join(" "));
  svg.append(line);
  const caption = element("figcaption", { title: "Up: time on the left. Across: time on the right." }, "Alignment");
  return element("figure", {}, caption, svg);
}

function card(finding, number) {
  const heading = `${number + 1}. ${finding.label} in ${files[finding.found.file].short} at ${clock(finding.found.start)}`;
  const article = element(
    "article",
    { id: `match-${number + 1}`, tabIndex: -1 },
    element("h2", {}, heading),
    element("p", {}, finding.notes.join(" \u00b7 ")),
    element("div", { className: "panels" }, spanPanel(finding.example), spanPanel(finding.found), alignmentPanel(finding)),
  );
  article.style.borderLeftColor = colourOf(finding.label);
  return article;
}

// Only one page of matches has players and pictures at a time, however many there are.
function showPage(first) {
  firstShown = first;
  const shown = findings.slice(first, first + PAGE_SIZE);
  document.querySelector("main").replaceChildren(...shown.map((finding, row) => card(finding, first + row)));
  document.getElementById("shown").textContent = `${first + 1}\u2013${first + shown.length} of ${findings.length}`;
  document.getElementById("previous").disabled = first === 0;
  document.getElementById("next").disabled = first + PAGE_SIZE >= findings.length;
}

function goTo(number) {
  showPage(number - (number % PAGE_SIZE));
  document.getElementById(`match-${number + 1}`).focus();
}

function legendEntry(label) {
  const entry = element("span", {}, label);
  entry.style.borderColor = colourOf(label);
  return entry;
}

const recordings = Map.groupBy(findings.keys(), (number) => files[findings[number].found.file]);
for (const file of [...recordings.keys()].sort((one, other) => one.name.localeCompare(other.name))) {
  document.getElementById("timelines").append(timeline(file, recordings.get(file)));
}
if (labelNumbers.size <= MOST_IN_LEGEND) document.getElementById("legend").append(...[...labelNumbers.keys()].map(legendEntry));
document.title = document.querySelector("h1").textContent = title;
document.getElementById("summary").textContent = findings.length
  ? `${counted(findings.length, "match", "matches")} in ${counted(recordings.size, "recording", "recordings")}`
  : "No matches";
document.querySelector("nav").hidden = findings.length <= PAGE_SIZE;
document.getElementById("previous").onclick = () => goTo(firstShown - PAGE_SIZE);
document.getElementById("next").onclick = () => goTo(firstShown + PAGE_SIZE);
showPage(0);
