// What was typed, chosen or ticked and not sent outlasts a reload, a new sign-in and a visit to another page.
// It is kept in this tab's session storage, by person and page. Each form has autocomplete="off", since the browser's
// own memory of a field would show it to whoever signs in next and goes back.

const storageKey = `drafts ${document.body.dataset.who} ${location.pathname}`;
const fieldsOf = (root) => [...root.querySelectorAll("form[method=post] :is(textarea, select, input:is(:not([type]), [type=text], [type=number], [type=checkbox]))")];
const isTick = (field) => field.type === "checkbox";

function isChanged(field) {
  if (isTick(field)) return field.checked !== field.defaultChecked;
  if (!field.options) return field.value !== field.defaultValue;
  return field.selectedIndex > -1 && field.selectedIndex !== Math.max(0, [...field.options].findIndex((option) => option.defaultSelected));
}

// changedFields returns the fields below root that a person has changed.
export const changedFields = (root) => fieldsOf(root).filter(isChanged);

// placeOf names a field in the same way on each load of the page.
function placeOf(field) {
  const { form, name } = field;
  const position = fieldsOf(form).filter((other) => other.name === name).indexOf(field);
  return field.id || [form.getAttribute("action"), form.closest("[id]")?.getAttribute("id"), name, position].join(" ");
}

function save() {
  const drafts = [
    ...changedFields(document).map((field) => ({ place: placeOf(field), value: isTick(field) ? field.checked : field.value, isChoice: isTick(field) || !!field.options })),
    ...[...document.querySelectorAll(".unsent textarea")].map((field) => ({ place: field.dataset.place, value: field.value })),
  ];
  if (drafts.length) sessionStorage.setItem(storageKey, JSON.stringify(drafts));
  else sessionStorage.removeItem(storageKey);
}

// showUnsent shows a draft whose field the page no longer has.
function showUnsent({ place, value }) {
  const make = (name, properties) => Object.assign(document.createElement(name), properties);
  const card = make("div", { className: "card unsent" });
  const label = make("label", { textContent: "You typed this here, and it was not sent" });
  const text = make("textarea", { value, readOnly: true, rows: 3 });
  text.dataset.place = place;
  label.append(text);
  card.append(label, make("button", { textContent: "Delete it", onclick: () => card.remove() }));
  document.querySelector("#notices").append(card);
}

function restore() {
  const fields = new Map(fieldsOf(document).map((field) => [placeOf(field), field]));
  for (const draft of JSON.parse(sessionStorage.getItem(storageKey)) ?? []) {
    const field = fields.get(draft.place);
    if (field && !isChanged(field)) {
      field[isTick(field) ? "checked" : "value"] = draft.value;
      field.closest("details")?.setAttribute("open", "");
    } else if (!draft.isChoice && field?.value !== draft.value) showUnsent(draft);
  }
}

if (document.body.dataset.who) {
  // This comes after the scripts of the page, which may add fields.
  document.addEventListener("DOMContentLoaded", () => {
    restore();
    addEventListener("pagehide", save);
    // A phone may close a hidden tab without any further event.
    document.addEventListener("visibilitychange", save);
  });
}
