// The clips that the user drops or records. The browser keeps the last few, for Back and reload.

const KEPT_UPLOADS = 10;
const MAX_RECORDING_SECONDS = 60;

const uploads = new Map();

const settled = (asked) =>
  new Promise((resolve, reject) =>
    Object.assign(asked, { onsuccess: () => resolve(asked.result), onerror: () => reject(asked.error) }),
  );

async function withUploadStore(action) {
  const opening = indexedDB.open("seqindex");
  opening.onupgradeneeded = () => opening.result.createObjectStore("uploads");
  const database = await settled(opening);
  return action(database.transaction("uploads", "readwrite").objectStore("uploads")).finally(() =>
    database.close(),
  );
}

/** Keep a file, and return the key under which the address refers to it. */
function keepUpload(file) {
  const key = String(Date.now());
  uploads.set(key, file);
  withUploadStore(async (store) => {
    store.put(file, key);
    (await settled(store.getAllKeys())).slice(0, -KEPT_UPLOADS).forEach((old) => store.delete(old));
  }).catch(() => {}); // A browser that stores nothing can still search until the page is reloaded.
  return key;
}

const keptUpload = async (key) =>
  uploads.get(key) ?? withUploadStore((store) => settled(store.get(key))).catch(() => null);

/**
 * Make the button that records from the microphone, and hands `onFile` the recording when it is pressed
 * again.
 */
function recordButton(onFile, onError) {
  const button = element(
    "button.button",
    { id: "record", type: "button", onclick: () => start().catch(explain) },
    "Record",
  );
  const explain = (error) => onError(`Cannot record: ${error.message}`);

  async function start() {
    if (!navigator.mediaDevices)
      throw new Error("a browser allows the microphone only on localhost or over HTTPS.");
    // These filters are made for speech, and would take away the music that is being looked for.
    const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
    const stream = await navigator.mediaDevices.getUserMedia({ audio });
    const recorder = new MediaRecorder(stream);
    const [began, idle] = [Date.now(), button.onclick];
    function tick() {
      const seconds = Math.floor((Date.now() - began) / 1000);
      button.textContent = `Stop and search (${clock(seconds, 0)})`;
      if (seconds >= MAX_RECORDING_SECONDS || !button.checkVisibility()) recorder.stop();
    }
    const timer = setInterval(tick, 250);
    recorder.ondataavailable = ({ data }) => {
      clearInterval(timer);
      stream.getTracks().forEach((track) => track.stop());
      Object.assign(button, { onclick: idle, textContent: "Record", ariaPressed: null });
      onFile(new File([data], "your recording", { type: data.type }));
    };
    recorder.start();
    Object.assign(button, { onclick: () => recorder.stop(), ariaPressed: "true" });
    tick();
  }
  return button;
}
