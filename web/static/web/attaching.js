// The composer's files. Each is uploaded when it is picked, dropped or pasted, and the form then carries its id.

const composer = document.getElementById("composer");
const list = document.getElementById("attached");
const uploads = new Map(); // the chips still on their way, each with its AbortController
let sendsWhenReady = false;

const tell = (problem) => composer.dispatchEvent(new CustomEvent("problem", { detail: problem }));
const storageKey = () => `${composer.dataset.draft} files`;

function changed() {
  composer.elements.text.required = !list.children.length;
  const ready = [...list.querySelectorAll("input:enabled")].map((input) => ({ id: input.value, name: input.dataset.name }));
  try {
    if (ready.length) sessionStorage.setItem(storageKey(), JSON.stringify(ready));
    else sessionStorage.removeItem(storageKey());
  } catch {} // storage is full or forbidden, and the files are still on the page
  composer.dispatchEvent(new Event("input"));
}

function addChip(name) {
  const chip = document.getElementById("chip").content.firstElementChild.cloneNode(true);
  // The server makes hidden characters visible on pages, but has not seen this name yet.
  chip.querySelector("bdi").textContent = chip.querySelector("input").dataset.name = name.replace(/\p{Bidi_Control}/gu, "");
  for (const labelled of chip.querySelectorAll("[aria-label]")) labelled.ariaLabel += ` ${name}`;
  chip.querySelector("button").addEventListener("click", () => {
    uploads.get(chip)?.abort();
    chip.remove();
    changed();
    composer.elements.text.focus();
  });
  list.append(chip);
  return chip;
}

function markReady(chip, id) {
  Object.assign(chip.querySelector("input"), { value: id, disabled: false });
  chip.querySelector("progress").remove();
}

// Not fetch, which cannot report an upload's progress.
function request(method, url, body, { headers = {}, signal, onprogress }) {
  return new Promise((resolve, reject) => {
    const xhr = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    xhr.open(method, url);
    for (const [name, value] of Object.entries(headers)) xhr.setRequestHeader(name, value);
    xhr.upload.onprogress = onprogress;
    xhr.onloadend = () => {
      if (xhr.status >= 200 && xhr.status < 300) resolve(xhr.response);
      else reject(new Error(xhr.response?.error?.message.replaceAll("`", "") ?? list.dataset.failed));
    };
    signal.addEventListener("abort", () => xhr.abort());
    xhr.send(body);
  });
}

async function upload(file) {
  const chip = addChip(file.name);
  const controller = new AbortController();
  const { signal } = controller;
  uploads.set(chip, controller);
  changed();
  try {
    const headers = { "Content-Type": "application/json", "X-CSRFToken": composer.elements.csrfmiddlewaretoken.value };
    const begun = await request("POST", "/api/v1/files/", JSON.stringify({ name: file.name, media_type: file.type }), { headers, signal });
    const bar = chip.querySelector("progress");
    // With every byte sent, the server is still inspecting, so the bar goes back to having no value.
    const onprogress = ({ loaded, total }) => (loaded < total ? (bar.value = loaded / total) : bar.removeAttribute("value"));
    // By its path, since this page may have been opened under another of the site's names.
    await request("PUT", new URL(begun.upload_url).pathname, file, { signal, onprogress });
    markReady(chip, begun.file_id);
  } catch (error) {
    chip.remove();
    sendsWhenReady = false;
    if (!signal.aborted) refuse(file, error.message);
  }
  uploads.delete(chip);
  changed();
  if (sendsWhenReady && !uploads.size) composer.requestSubmit();
}

function refuse(file, reason) {
  sendsWhenReady = false;
  tell(`${list.dataset.refused.replace("{name}", () => file.name)} ${reason}`);
}

function attach(files) {
  tell("");
  for (const file of files) {
    if (file.size > Number(list.dataset.mostBytes)) refuse(file, list.dataset.tooLarge);
    else if (list.children.length >= Number(list.dataset.most)) refuse(file, list.dataset.tooMany);
    else upload(file);
  }
}

function listen() {
  const picker = document.getElementById("picker");
  const button = document.getElementById("attach");
  button.hidden = false;
  button.addEventListener("click", () => picker.click());
  picker.addEventListener("change", () => {
    attach([...picker.files]);
    picker.value = "";
  });

  composer.addEventListener("paste", (event) => {
    // Cells copied from a spreadsheet come as text and as a picture, and the text is what was meant.
    if (!event.clipboardData.files.length || event.clipboardData.types.includes("text/plain")) return;
    event.preventDefault();
    attach([...event.clipboardData.files]);
  });

  for (const name of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(name, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      composer.classList.toggle("dropping", name === "dragover");
      if (name === "drop" && button.checkVisibility()) attach([...event.dataTransfer.files]);
    });
  }

  // A line never goes without a file that is still on its way.
  composer.addEventListener("submit", (event) => {
    sendsWhenReady = uploads.size > 0;
    if (!sendsWhenReady) return;
    event.preventDefault();
    event.stopPropagation();
  });

  composer.addEventListener("sent", ({ detail: ids }) => {
    for (const input of list.querySelectorAll("input:enabled")) if (ids.includes(input.value)) input.closest("li").remove();
    changed();
  });
}

function restore() {
  try {
    for (const { id, name } of JSON.parse(sessionStorage.getItem(storageKey())) ?? []) markReady(addChip(name), id);
  } catch {}
  if (list.children.length) changed();
}

if (composer) {
  listen();
  restore();
}
