// Listening. One audio element plays everything, so two sounds never overlap.
//
// An excerpt is {from, to, load, note, unplayable}: a range in a file's seconds, a function that promises its
// sound, and what to tell the listener, always and if the browser cannot play it. The sound is {blob or url,
// offset}, where `offset` is the file's time at its start. If there is none, `load` rejects with the reason.

const MAX_PICTURED_BYTES = 30e6;

const speaker = document.body.appendChild(element("audio"));
let playing = null;

const cutShortNote = (from, to, end) =>
  to < end - 0.1 && `Cut short: these are the first ${lengthOf(to - from)}.`;

function stop() {
  speaker.pause();
  playing?.show(null);
  playing = null;
}

/** Play from a time in the excerpt. `show` is told the position as it moves, and null at the end. */
async function play(excerpt, time, show) {
  stop();
  const turn = (playing = { show });
  show(time);
  try {
    const { blob, url, offset } = await excerpt.load();
    if (playing !== turn) return;
    URL.revokeObjectURL(speaker.src);
    speaker.src = url ?? URL.createObjectURL(blob);
    speaker.currentTime = time - offset;
    await speaker.play().catch(() => {
      throw new Error(excerpt.unplayable ?? "This browser cannot play this sound.");
    });
    // Animation frames are smooth, but they pause in a hidden tab, where the sound must still stop in time.
    speaker.ontimeupdate = () => {
      if (playing === turn && (speaker.ended || speaker.currentTime + offset >= excerpt.to)) stop();
    };
    while (playing === turn) {
      show(speaker.currentTime + offset);
      speaker.ontimeupdate();
      await new Promise(requestAnimationFrame);
    }
  } catch (error) {
    if (playing !== turn) return;
    stop();
    throw error;
  }
}

/** Make a button that plays or stops an excerpt. Its `playFrom` starts at another time than the beginning. */
function playButton(excerpt, label, onMove, onError) {
  const button = element("button.play", { ariaLabel: `Play ${label}`, ariaPressed: "false" });
  function show(time) {
    button.ariaPressed = String(time !== null);
    onMove(time);
    if (time !== null && !button.isConnected) stop();
  }
  button.playFrom = (time) => play(excerpt, time, show).catch((error) => onError(error.message));
  button.onclick = () => (playing?.show === show ? stop() : button.playFrom(excerpt.from));
  return button;
}

/** Make a spectrogram that plays where it is clicked. `gaps` are the (start, end) spans to hatch. */
function player(excerpt, label, gaps = []) {
  const { from, to } = excerpt;
  const cursor = element("div.cursor", { hidden: true });
  const hatching = gaps.filter(([start, end]) => end > from && start < to);
  const picture = element(
    "div.picture",
    {},
    hatching.map((gap) => placed(element("div.gap"), ...gap, from, to)),
    cursor,
  );
  const note = element("p.note", {}, excerpt.note);

  function moveCursor(time) {
    cursor.hidden = time === null;
    placed(cursor, time, time, from, to);
  }
  const explain = (message) => fill(note, message);
  const button = playButton(excerpt, label, moveCursor, explain);
  picture.onclick = (event) => {
    const { left, width } = picture.getBoundingClientRect();
    button.playFrom(from + ((to - from) * (event.clientX - left)) / width);
  };
  const node = element("div.player.blank", {}, button, picture, note);

  async function draw({ blob, offset }) {
    const samples = blob?.size <= MAX_PICTURED_BYTES && (await samplesOf(blob).catch(() => null));
    if (samples)
      picture.prepend(spectrogram(samples, (from - offset) * SAMPLE_RATE, (to - from) * SAMPLE_RATE));
    node.classList.toggle("blank", !samples);
  }
  function giveUp(error) {
    button.disabled = picture.hidden = true;
    explain(error.message);
  }
  whenVisible(node, () => excerpt.load().then(draw, giveUp));
  return node;
}
