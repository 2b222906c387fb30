"use strict";
// A mark is a class's label, or "" for none of the classes.
const data = JSON.parse(document.getElementById("data").textContent);
const given = new Map(data.corrections);
const contents = new Map(data.contents);
const cards = [...document.querySelectorAll(".card")];
const dialog = document.querySelector("dialog");
const element = (id) => document.getElementById(id);
const itemOf = (card) => data.items[card.dataset.item];
const storageKey = `zslkit review ${data.key}`;
let current = 0;

// Each edit keeps the correction that it replaced. Once a rerun has another, the edit is spent.
let edits = new Map();
function withStorage(action) {
  try {
    action();
  } catch {
    element("unstored").hidden = false;
  }
  showMarks();
}
const loadEdits = () => withStorage(() => (edits = new Map(JSON.parse(localStorage.getItem(storageKey)))));

function marks() {
  const all = new Map(given);
  for (const [id, { mark, replaced, content }] of edits) {
    const isGone = !contents.has(id) || content !== contents.get(id) || (mark && !data.classes.includes(mark));
    if (isGone || replaced !== (given.get(id) ?? null)) continue;
    if (mark === null) all.delete(id);
    else all.set(id, mark);
  }
  return all;
}

function inWords(item, mark) {
  if (mark === undefined) return "";
  if (mark === "") return "✗ None of these";
  return mark === item.best ? "✓ Confirmed" : `→ ${mark}`;
}

function showMarks() {
  const all = marks();
  for (const card of cards) {
    const item = itemOf(card);
    const isNew = all.get(item.id) !== given.get(item.id);
    const words = isNew ? inWords(item, all.get(item.id)) || "Mark removed" : "";
    card.querySelector(".mark").textContent = words;
    card.classList.toggle("marked", isNew);
  }
  element("count").textContent = `${all.size} ${all.size === 1 ? "mark" : "marks"}`;
  if (!dialog.open) return;
  const item = itemOf(cards[current]);
  element("state").textContent = inWords(item, all.get(item.id)) || "Not marked yet";
  element("relabel").selectedIndex = 1 + data.classes.indexOf(all.get(item.id));
}

function open(position) {
  current = Math.max(0, Math.min(cards.length - 1, position));
  const card = cards[current];
  const item = itemOf(card);
  element("picture").hidden = !item.picture;
  if (item.picture) element("picture").src = `data:image/jpeg;base64,${item.picture}`;
  element("text").textContent = item.text;
  element("answer").replaceChildren(card.querySelector(".answer").cloneNode(true));
  element("path").textContent = item.path ?? item.id;
  element("original").hidden = !item.link;
  element("original").href = item.link ?? "";
  element("second").disabled = !item.second;
  element("second-name").textContent = item.second;
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  element("confirm").focus({ preventScroll: true });
  showMarks();
}

function setMark(mark) {
  const marked = contents.get(itemOf(cards[current]).id);
  for (const [id, content] of contents) {
    if (content === marked) edits.set(id, { mark, content, replaced: given.get(id) ?? null });
  }
  withStorage(() => localStorage.setItem(storageKey, JSON.stringify([...edits])));
}

function markAndGoOn(mark) {
  setMark(mark);
  open(current + 1);
}

// An apostrophe keeps a spreadsheet from running a cell as a formula. zslkit drops it again.
function csvCell(text) {
  const inert = /^[=+\-@\t\r]/.test(text) ? `'${text}` : text;
  return /[",;|\t\r\n]|^ /.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

function save() {
  const lines = [["id", "class"], ...marks()].map((row) => `${row.map(csvCell).join(",")}\n`);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(lines, { type: "text/csv" }));
  link.download = "corrections.csv";
  link.click();
  element("next").scrollIntoView();
}

function close() {
  dialog.close();
  cards[current].focus();
}

// The dialog shows the user's own mark if there is one, and so that is what they confirm.
function confirmShown() {
  const { id, best } = itemOf(cards[current]);
  markAndGoOn(marks().get(id) ?? best);
}

const actions = {
  confirm: confirmShown,
  second: () => itemOf(cards[current]).second && markAndGoOn(itemOf(cards[current]).second),
  none: () => markAndGoOn(""),
  undo: () => setMark(null),
  previous: () => open(current - 1),
  forward: () => open(current + 1),
  close,
  save,
};
const keys = {
  c: actions.confirm,
  s: actions.second,
  n: actions.none,
  u: actions.undo,
  escape: close,
  r: () => element("relabel").focus(),
  arrowleft: actions.previous,
  arrowright: actions.forward,
};
const keysInList = { enter: keys.arrowright, arrowleft: keys.arrowleft, arrowright: keys.arrowright };

for (const [id, action] of Object.entries(actions)) {
  // The second click of a double click would mark an item that the user has not seen.
  const onlyMoves = id === "previous" || id === "forward";
  element(id).addEventListener("click", (event) => (event.detail < 2 || onlyMoves) && action());
}
for (const name of data.classes) element("relabel").add(new Option(name));
element("relabel").addEventListener("change", (event) => {
  setMark(data.classes[event.target.selectedIndex - 1] ?? null);
});
dialog.addEventListener("mousedown", (event) => event.detail > 1 && event.preventDefault());
dialog.addEventListener("keydown", (event) => {
  const inList = event.target === element("relabel"); // there, letters search for a class
  const action = (inList ? keysInList : keys)[event.key.toLowerCase()];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});
addEventListener("storage", loadEdits);
cards.forEach((card, position) => {
  const { picture } = itemOf(card);
  if (picture) card.querySelector("img").src = `data:image/jpeg;base64,${picture}`;
  card.addEventListener("click", () => open(position));
});
loadEdits();
