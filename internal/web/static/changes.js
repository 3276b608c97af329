// Comments on the lines of a diff. Their fields belong to the review's form, which sends them. Without this, that form still takes a note.
import { keepDraft, readDraft } from "./drafts.js";

const byId = (id) => document.getElementById(id);
const main = byId("main");
const diff = byId("diff");
const form = byId("review");
const lines = "tr:is(.kept, .added, .removed)";

const boxes = () => [...main.querySelectorAll(".comment-box")];
const field = (box, name) => box.querySelector(`[name="${name}"]`);
const written = (box) => field(box, "comment").value.trim() !== "";

// A removed line is in the commit that the diff starts from, and any other in the one that it ends at.
function placeOf(row) {
	const file = row.closest(".file").dataset;
	const part = row.closest(".part").dataset;
	const [old, now] = [...row.cells].map((cell) => cell.textContent);
	return now ? `${file.path}:${now} at ${part.head}` : `${file.oldPath}:${old} at ${part.base} (a removed line)`;
}

function newBox(place, quote, comment = "") {
	const box = byId("comment").content.firstElementChild.cloneNode(true);
	box.querySelector("span").textContent = `Comment on ${place}`;
	for (const [name, value] of Object.entries({ place, quote, comment })) field(box, name).value = value;
	return box;
}

function boxUnder(row, comment) {
	if (!row.nextElementSibling?.matches(".remark")) {
		const remark = document.createElement("tr");
		remark.className = "remark";
		Object.assign(remark.insertCell(), { colSpan: 3 }).append(newBox(placeOf(row), row.cells[2].textContent, comment));
		row.after(remark);
	}
	return row.nextElementSibling.querySelector(".comment-box");
}

function remove(box) {
	(box.closest(".remark") ?? box).remove();
}

function open(row) {
	if (!main.matches(".commenting")) return;
	const box = boxUnder(row);
	for (const other of boxes()) if (other !== box && !written(other)) remove(other);
	moveTo(row);
	field(box, "comment").focus();
}

// Each file is one stop for Tab, and the arrow keys move that stop.
function moveTo(row) {
	if (!row) return;
	row.parentElement.querySelector("tr[tabindex]")?.removeAttribute("tabindex");
	row.tabIndex = 0;
	row.focus();
}

function lineBeside(row, steps) {
	const all = [...row.parentElement.querySelectorAll(lines)];
	return all[Math.min(Math.max(all.indexOf(row) + steps, 0), all.length - 1)];
}

// Comments outlast loading the page again, which is how their writer comes to newer work.
const draft = `${location.pathname.slice(document.querySelector(".masthead").dataset.home.length)}#comments`;

function keep() {
	const comments = boxes().filter(written).map((box) => ["place", "quote", "comment"].map((name) => field(box, name).value));
	byId("tally").textContent = comments.length ? ` (${comments.length} to send)` : "";
	keepDraft(draft, comments.length ? JSON.stringify(comments) : "");
}

function restore() {
	const comments = JSON.parse(readDraft(draft) || "[]");
	const rows = new Map(comments.length ? [...diff.querySelectorAll(lines)].map((row) => [placeOf(row), row]) : []);
	for (const [place, quote, comment] of comments) {
		const row = rows.get(place);
		if (row) {
			boxUnder(row, comment).closest(".file").open = true;
			continue;
		}
		// It is about a commit that the page no longer shows.
		const box = newBox(place, quote, comment);
		box.prepend(Object.assign(document.createElement("pre"), { textContent: quote }));
		byId("adrift").append(box);
	}
	keep();
}

main.addEventListener("click", (event) => {
	const row = event.target.closest(lines);
	// A mouse must stay free to select code, and a finger needs more than a number to aim at.
	if (row && (event.pointerType === "touch" || event.target.closest("td") !== row.cells[2])) open(row);
	if (event.target.matches(".comment-box button")) {
		const above = event.target.closest(".remark")?.previousElementSibling;
		remove(event.target.closest(".comment-box"));
		moveTo(above);
		keep();
	}
});

diff.addEventListener("keydown", (event) => {
	const box = event.target.closest(".comment-box");
	const steps = { ArrowUp: -1, ArrowDown: 1, PageUp: -20, PageDown: 20, Home: -Infinity, End: Infinity }[event.key];
	if (box && event.key === "Escape") {
		moveTo(box.closest(".remark").previousElementSibling);
		if (!written(box)) remove(box);
	} else if (event.target.matches(lines) && (steps || event.key === "Enter")) {
		event.preventDefault();
		if (steps) moveTo(lineBeside(event.target, steps));
		else open(event.target);
	}
});

main.addEventListener("input", () => {
	byId("sent").hidden = true;
	keep();
});

// The page's own script resets a form once the hub has taken it.
form.addEventListener("reset", () => {
	boxes().forEach(remove);
	byId("sent").hidden = false;
	keep();
});

function sayIfOutOfDate() {
	byId("newer").hidden = main.dataset.version === byId("seen").value;
}
new MutationObserver(sayIfOutOfDate).observe(main, { attributeFilter: ["data-version"] });
sayIfOutOfDate();

for (const file of diff.querySelectorAll(".file")) file.querySelector(lines)?.setAttribute("tabindex", "0");
diff.classList.add("scripted");
byId("how").hidden = false;
restore();
