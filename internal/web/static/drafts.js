// Keeps what a person is writing in the browser, so that it outlasts a reload, a restart and their next login.
const { home, person } = document.querySelector(".masthead").dataset;
const anyones = "draft/";
// No name has a slash.
const own = `${anyones}${person}/`;
// A draft whose question someone else has answered is never sent, so it has to expire.
const life = 14 * 24 * 3600 * 1000;
const offered = new WeakMap();

const fields = (within = document) => [...within.querySelectorAll("form[data-action] textarea")];
const nameOf = (field) => `${field.form.getAttribute("action").slice(home.length)}#${field.form.getAttribute("id")}`;
const keyOf = (field) => own + nameOf(field);
const keys = (prefix) => Object.keys(localStorage).filter((key) => key.startsWith(prefix));
const read = (key) => JSON.parse(localStorage.getItem(key));

export const readDraft = (name) => read(own + name)?.text ?? "";

export function keepDraft(name, text) {
	try {
		if (text) localStorage.setItem(own + name, JSON.stringify({ text, at: Date.now() }));
		else localStorage.removeItem(own + name);
	} catch {
		// The storage is full. The text is still on the page.
	}
}

// restoreDrafts fills the fields that are new on the page.
export function restoreDrafts() {
	for (const field of fields().filter((field) => offered.get(field) !== keyOf(field))) {
		offered.set(field, keyOf(field));
		field.value ||= readDraft(nameOf(field));
	}
}

// forgetDrafts forgets those of one form, or all of this person's.
export function forgetDrafts(form) {
	for (const key of form ? fields(form).map(keyOf) : keys(own)) localStorage.removeItem(key);
	for (const field of fields(form)) field.value = "";
}

document.addEventListener("input", ({ target }) => {
	if (fields().includes(target)) keepDraft(nameOf(target), target.value);
});

// What is sent or given up in one tab goes from the others too.
addEventListener("storage", ({ key, oldValue, newValue }) => {
	for (const field of fields()) {
		if (keyOf(field) === key && field.value === (JSON.parse(oldValue)?.text ?? "")) field.value = JSON.parse(newValue)?.text ?? "";
	}
});

for (const key of keys(anyones)) {
	if (Date.now() - read(key).at > life) localStorage.removeItem(key);
}
