// A recording from end to end, with a mark for each match.

const LANES = 3;
const MARK_PIXELS = matchMedia("(any-pointer: coarse)").matches ? 24 : 12;
const CROWD_PIXELS = 44;
const TICK_PIXELS = 64;
const TICK_SECONDS = [
  1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400,
];

/**
 * Give each match the highest lane that is free where it lies, the best match first, so that none hides
 * another. Those for which there is no lane are left as the `crowd`.
 */
function assignLanes(matches, pixelOf, width) {
  const taken = Array.from({ length: LANES }, () => new Uint8Array(width + 1));
  const [marks, crowd] = [[], []];
  for (const match of matches.toSorted(bestFirst)) {
    const [start, end] = [pixelOf(match.found.start), pixelOf(match.found.end)];
    const size = Math.round(Math.max(end - start, MARK_PIXELS));
    const left = Math.round(Math.min(Math.max((start + end - size) / 2, 0), width - size));
    const lane = taken.findIndex((pixels) => !pixels.subarray(left + 1, left + size - 1).includes(1));
    taken[lane]?.fill(1, left, left + size);
    if (lane < 0) crowd.push(match);
    else marks.push({ match, lane, left, size, start, end });
  }
  return { marks: marks.sort((one, other) => one.left - other.left), crowd };
}

function mark({ match, lane, left, size, start, end }, position) {
  const title = dotted(`${match.group.name} at ${whenOf(match, position)}`, scoreOf(match), match.flags);
  const bar = styled(element("span"), { left: `${(start + end) / 2 - left}px`, width: `${end - start}px` });
  const link = element(
    "a.mark",
    { href: linkTo({ match: match.id, page: null }), title, ariaLabel: title },
    bar,
  );
  link.classList.toggle("doubtful", match.flags.length > 0);
  return styled(link, {
    left: `${left}px`,
    width: `${size}px`,
    "--lane": lane,
    "--colour": match.group.colour,
  });
}

/** Count the matches that have no lane in each stretch of the track, with a link that zooms in on them. */
function crowdLinks(crowd, file, pixelOf, width, position) {
  const slots = Math.max(Math.floor(width / CROWD_PIXELS), 1);
  const slotOf = (match) => Math.min(Math.floor((pixelOf(match.found.start) / width) * slots), slots - 1);
  const sorted = crowd.toSorted((one, other) => one.found.start - other.found.start);
  return [...Map.groupBy(sorted, slotOf)].map(([slot, own]) => {
    const [from, to] = [Math.floor(own[0].found.start), Math.ceil(own.at(-1).found.end)];
    const title = `${number(own.length)} more from ${position(from)} to ${position(to)}`;
    const href = linkToFilter({ recording: file.source, from, to });
    const link = element("a.crowd", { href, title, ariaLabel: title }, `+${own.length}`);
    return styled(placed(link, slot, slot + 1, 0, slots), { "--lane": LANES });
  });
}

/**
 * Return the function from a position in a recording to the seconds on the local clock, or null if that is
 * unknown. It counts from the last known time before the position, because clocks change and feeds drop out.
 */
function wallClock(file) {
  const known = [[0, file.time], ...file.matches.map((match) => [match.found.start, match.time])]
    .filter(([, time]) => time)
    .map(([at, time]) => [at, Date.parse(time.replace(/(Z|[+-][\d:]+)$/, "Z")) / 1000 - at])
    .sort(([one], [other]) => one - other);
  return known.length ? (time) => time + (known.findLast(([at]) => at <= time) ?? known[0])[1] : null;
}

function ticks(from, to, width, isAudio, wall) {
  const closest = ((to - from) * TICK_PIXELS) / width;
  const unit = isAudio ? 86400 : 10 ** Math.floor(Math.log10(closest));
  const steps = isAudio ? TICK_SECONDS : [unit, 2 * unit, 5 * unit, 10 * unit];
  const step = steps.find((each) => each >= closest) ?? unit * Math.ceil(closest / unit);
  const shift = wall ? Math.round(wall(from) - from) : 0;
  const labels = [];
  for (let time = Math.ceil((from + shift) / step) * step - shift; time <= to; time += step) {
    const iso = wall && new Date(1000 * Math.round(wall(time))).toISOString();
    const ofDay = wall && (step >= 86400 ? iso.slice(5, 10) : iso.slice(11, step < 60 ? 19 : 16));
    const tick = element("span.tick", {}, ofDay || positionFormat(isAudio)(time, 0));
    tick.classList.toggle("last", ((to - time) / (to - from)) * width < 0.75 * TICK_PIXELS);
    labels.push(styled(tick, { left: `${(100 * (time - from)) / (to - from)}%` }));
  }
  return element("div.ticks", { ariaHidden: "true" }, labels);
}

/**
 * Draw some of a file's matches, `width` pixels wide. `zoom` is the [from, to] to show, or null for all of
 * it.
 */
function timeline(file, matches, { width, isAudio, noun, zoom }) {
  const position = positionFormat(isAudio);
  const [from, to] = zoom ?? [
    0,
    file.duration || file.matches.reduce((end, match) => Math.max(end, match.found.end), 1),
  ];
  const pixelOf = (time) => width * Math.min(Math.max((time - from) / (to - from), 0), 1);
  const { marks, crowd } = assignLanes(matches, pixelOf, width);
  const lanes = crowd.length ? LANES + 1 : 1 + Math.max(0, ...marks.map((each) => each.lane));
  const links = [
    marks.map((each) => mark(each, position)),
    crowdLinks(crowd, file, pixelOf, width, position),
  ];
  const wall = wallClock(file);
  const facts = dotted(
    counted(matches.length, noun),
    wall && `from ${dateAndTime(new Date(1000 * Math.round(wall(0))).toISOString())}`,
    file.duration ? `${position(file.duration, 0)} long` : "length unknown",
  );
  const href = linkToFilter({ recording: file.source, from: null, to: null });
  return element(
    "div.timeline",
    {},
    element(
      "header",
      {},
      element("a.name", { href, title: printable(file.source) }, file.name),
      element("span.faint", {}, facts),
    ),
    styled(element("div.track", {}, links), { "--lanes": lanes }),
    ticks(from, to, width, isAudio, wall),
  );
}
