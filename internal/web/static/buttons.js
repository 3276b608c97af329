// Decides when a button that acts on the hub takes a click.
import { holdsDraft } from "./morph.js";

// settling is how long it takes a person to see that a button is not the one that they aimed at.
const settling = 800;
const holds = new WeakMap();
let allowed = true;

const acts = (button) => button?.type === "submit" && button.form?.hasAttribute("data-action");
const buttons = () => [...document.querySelectorAll("main button")];

// meaningOf returns all that a button would send, but for what the person writes.
function meaningOf(button) {
	const given = [...button.form.querySelectorAll("input[type=hidden]")].map((input) => input.value);
	return JSON.stringify([button.getAttribute("formaction") ?? button.form.action, button.value, given]);
}

const survey = () => buttons().filter(acts).map((button) => ({ button, meaning: meaningOf(button), place: button.getBoundingClientRect() }));
const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

// A button that is held keeps its focus, which a disabled one would lose.
function hold(button) {
	release(button);
	button.setAttribute("aria-disabled", "true");
	holds.set(button, setTimeout(release, settling, button));
}

function release(button) {
	clearTimeout(holds.get(button));
	button.removeAttribute("aria-disabled");
}

// changeButtons makes a change to the page, and holds each button that it gives a new meaning or another's place.
export function changeButtons(change) {
	const before = survey();
	change();
	for (const { button, meaning, place } of survey()) {
		const known = before.some((was) => was.meaning === meaning);
		if (!known || before.some((was) => was.meaning !== meaning && overlap(was.place, place))) hold(button);
	}
	allowActions(allowed);
}

// allowActions leaves the fields alone, and the way to a form that has text in it, so that the text can be read and copied.
export function allowActions(allow) {
	allowed = allow;
	for (const button of buttons()) {
		const opens = button.popoverTargetAction !== "hide" && button.popoverTargetElement;
		if (acts(button) || opens) button.disabled = !allow && !(opens && holdsDraft(opens));
	}
}

// The second half of a double click was aimed before the first had any effect.
document.addEventListener("click", (event) => {
	const button = event.target.closest("button");
	if (acts(button) && (event.detail > 1 || button.hasAttribute("aria-disabled"))) event.preventDefault();
});

// Whoever writes in a form has seen it.
document.addEventListener("input", (event) => event.target.form?.querySelectorAll("button").forEach(release));
