// Spectrograms, which the browser computes from the sound that it is about to play.

const SAMPLE_RATE = 16000;
const WINDOW = 1024;
const BANDS = 80;
const COLUMNS = 320;
const RANGE_DECIBELS = 60;
const SHADES = [
  [8, 6, 28],
  [80, 18, 123],
  [182, 54, 121],
  [251, 136, 97],
  [252, 253, 191],
];

const PALETTE = Array.from({ length: 256 }, (_, level) => {
  const position = (level / 256) * (SHADES.length - 1);
  const [low, high] = SHADES.slice(Math.floor(position));
  return [...low.map((value, channel) => value + (high[channel] - value) * (position % 1)), 255];
});
const COSINES = Float32Array.from({ length: WINDOW }, (_, step) => Math.cos((2 * Math.PI * step) / WINDOW));
// The bins at which the bands start, from 80 Hz on a log scale to 5.5 kHz, where the page's MP3 ends.
const BAND_EDGES = Array.from({ length: BANDS + 1 }, (_, band) => Math.round(5 * 70 ** (band / BANDS)));

const decodedBlobs = new WeakMap();

/** Decode a file to mono samples, once however many matches show a part of it. */
function samplesOf(blob) {
  async function decode() {
    const sound = await new OfflineAudioContext(1, 1, SAMPLE_RATE).decodeAudioData(await blob.arrayBuffer());
    return sound.getChannelData(0);
  }
  if (!decodedBlobs.has(blob)) decodedBlobs.set(blob, decode());
  return decodedBlobs.get(blob);
}

/**
 * Transform `WINDOW` complex values in place (radix 2, decimation in frequency). Bin k ends up at
 * `REVERSED[k]`.
 */
function fft(real, imaginary) {
  for (let half = WINDOW / 2, stride = 1; half >= 1; half /= 2, stride *= 2) {
    for (let block = 0; block < WINDOW; block += 2 * half) {
      for (let step = 0; step < half; step++) {
        const low = block + step;
        const high = low + half;
        const cosine = COSINES[step * stride];
        const sine = COSINES[step * stride + WINDOW / 4];
        const realGap = real[low] - real[high];
        const imaginaryGap = imaginary[low] - imaginary[high];
        real[low] += real[high];
        imaginary[low] += imaginary[high];
        real[high] = realGap * cosine - imaginaryGap * sine;
        imaginary[high] = realGap * sine + imaginaryGap * cosine;
      }
    }
  }
}
const REVERSED = Uint16Array.from({ length: WINDOW }, (_, bin) =>
  parseInt([...(bin + WINDOW).toString(2).slice(1)].reverse().join(""), 2),
);

/**
 * Draw `length` samples from `first` on, with time across and pitch upwards. Any past the end are silence.
 */
function spectrogram(samples, first, length) {
  const decibels = new Float32Array(BANDS * COLUMNS);
  const [real, imaginary] = [new Float32Array(WINDOW), new Float32Array(WINDOW)];
  for (let column = 0; column < COLUMNS; column++) {
    const start = Math.round(first + ((column + 0.5) * length) / COLUMNS - WINDOW / 2);
    for (let step = 0; step < WINDOW; step++)
      real[step] = ((samples[start + step] ?? 0) * (1 - COSINES[step])) / 2;
    fft(real, imaginary.fill(0));
    for (let band = 0; band < BANDS; band++) {
      let power = 1e-12;
      for (let bin = BAND_EDGES[band]; bin < Math.max(BAND_EDGES[band + 1], BAND_EDGES[band] + 1); bin++) {
        power += real[REVERSED[bin]] ** 2 + imaginary[REVERSED[bin]] ** 2;
      }
      decibels[(BANDS - 1 - band) * COLUMNS + column] = 10 * Math.log10(power);
    }
  }
  const loudest = Math.max(decibels.toSorted()[Math.floor(0.995 * decibels.length)], -40);
  const image = new ImageData(COLUMNS, BANDS);
  decibels.forEach((value, cell) => {
    const level = Math.min(Math.max(1 + (value - loudest) / RANGE_DECIBELS, 0), 1);
    image.data.set(PALETTE[Math.round(255 * level)], 4 * cell);
  });
  const canvas = element("canvas", { width: COLUMNS, height: BANDS, role: "img", ariaLabel: "Spectrogram" });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}
