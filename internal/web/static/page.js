// Keeps a page live, and sends its forms without leaving it. Every page and form also works without this.
import { allowActions, changeButtons } from "./buttons.js";
import { forgetDrafts, restoreDrafts } from "./drafts.js";
import { holdsDraft, morph } from "./morph.js";
import { showTimes } from "./times.js";

const main = document.querySelector("main");
const link = document.getElementById("link");
const notice = document.getElementById("notice");
const logOut = document.querySelector("#logout button");
const retryAfter = 2000;

let source, retry, latest, finished = false;

// tell shows how the page stands. One that is not live has a text that says why, and offers no action.
function tell(tone, word, text = "") {
	allowActions(!text);
	if (logOut) logOut.disabled = Boolean(text);
	link.className = `link ${tone}`;
	if (link.textContent !== word) link.textContent = word;
	if (notice.textContent !== text) notice.textContent = text;
	notice.hidden = !text;
}

function showLatest() {
	if (!latest) return;
	const fresh = new DOMParser().parseFromString(latest, "text/html");
	const focused = document.activeElement;
	showTimes(fresh);
	document.title = fresh.title;
	changeButtons(() => morph(main, fresh.querySelector("main")));
	restoreDrafts();
	if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
}

const handlers = {
	page(html) {
		latest = html;
		showLatest();
		tell("good", "Live");
	},
	log(text) {
		const log = document.getElementById("log");
		const following = log.scrollHeight - log.scrollTop - log.clientHeight < 24;
		const shown = log.textContent;
		// Appending leaves a selection alone.
		if (text.startsWith(shown)) log.append(text.slice(shown.length));
		else log.textContent = text;
		if (following) log.scrollTop = log.scrollHeight;
	},
	problem(reason) {
		reconnect(`This page is out of date: ${reason}`);
		// The dashboard itself still answers.
		if (logOut) logOut.disabled = false;
	},
	"logged-out"(why) {
		finish("Logged out", `${why} `);
		if (!holdsDraft(main)) return location.reload();
		notice.append(Object.assign(document.createElement("a"), { href: location.pathname + location.search, textContent: "Log in again" }), ", and what you were writing is kept.");
	},
	end() {
		finish("Ended", 'The command that served this page has ended, and this is how it left things. To go on looking or to act, run "hub dashboard".');
	},
};

function disconnect() {
	source?.close();
	clearTimeout(retry);
}

function finish(word, text) {
	disconnect();
	finished = true;
	tell("idle", word, text);
}

function reconnect(text) {
	disconnect();
	tell("asking", "Offline", text);
	retry = setTimeout(connect, retryAfter);
}

function connect() {
	disconnect();
	if (finished) return;
	source = new EventSource(location.pathname + location.search);
	for (const [name, handle] of Object.entries(handlers)) {
		source.addEventListener(name, (event) => handle(JSON.parse(event.data)));
	}
	source.onerror = () => reconnect(`The dashboard cannot be reached, so this page may be out of date. ${logOut ? "It goes on when the hub is back." : 'If the command that served it has ended, run "hub dashboard".'}`);
}

async function send(form, button) {
	const refusal = form.querySelector(".refusal");
	form.setAttribute("aria-busy", "true");
	refusal.textContent = "";
	try {
		const response = await fetch(button.getAttribute("formaction") ?? form.action, {
			method: "POST",
			headers: { Accept: "text/plain" },
			body: new URLSearchParams(new FormData(form, button)),
		});
		if (response.ok) {
			form.reset();
			forgetDrafts(form);
			if (form.popover) form.togglePopover(false);
		} else {
			refusal.textContent = `Not done: ${await response.text()}`;
		}
	} catch {
		refusal.textContent = "The dashboard cannot be reached, so this may not have been done.";
	}
	form.removeAttribute("aria-busy");
	// The form may have been kept only for the text in it.
	showLatest();
}

document.addEventListener("submit", (event) => {
	if (event.submitter === logOut) forgetDrafts();
	// The page is being left. After a logout, the stream's last word would get in the way of that.
	if (!event.target.hasAttribute("data-action")) return disconnect();
	event.preventDefault();
	if (!event.target.hasAttribute("aria-busy")) send(event.target, event.submitter);
});

document.addEventListener("change", (event) => event.target.closest(".overtaken") && showLatest());

// Ctrl-Enter sends a form that has one button. A choice between two, or a verdict on work, is never made for the person.
document.addEventListener("keydown", (event) => {
	const buttons = event.target.form?.querySelectorAll(":scope:not([data-decides]) button");
	if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && buttons?.length === 1) buttons[0].click();
});

function lightArrows(event) {
	const task = event.target.closest(".node")?.dataset.task;
	for (const arrow of main.querySelectorAll(".arrow[data-from]")) {
		arrow.classList.toggle("lit", arrow.dataset.from === task || arrow.dataset.to === task);
	}
}
main.addEventListener("pointerover", lightArrows);
main.addEventListener("focusin", lightArrows);

// On a narrow screen the graph starts where the work has got to.
const front = main.querySelector(".node:not(.good, .out)");
if (front) front.closest(".drawing").scrollLeft = front.getBoundingClientRect().left - 90;

restoreDrafts();
showTimes(main);
setInterval(() => showTimes(main), 1000);
if (link) {
	// A browser allows few connections to one site, so of the hidden tabs only the one seen last stays live.
	const tabs = new BroadcastChannel("shown");
	tabs.onmessage = () => document.hidden && disconnect();
	const shown = () => {
		if (document.hidden) return;
		tabs.postMessage("");
		connect();
	};
	document.addEventListener("visibilitychange", shown);
	// The browser may keep a page that was left, for its Back button. By then someone else may be at it.
	addEventListener("pagehide", disconnect);
	addEventListener("pageshow", (event) => event.persisted && location.reload());
	shown();
}
