// Leads from a plain address, such as a bookmark, to this browser's session. Unlike a cookie, storage is for one port alone.
// A tab stays its person's: whoever else has logged in since, it goes on only with a session of theirs.
const { home, person } = document.querySelector(".masthead").dataset;
const next = document.querySelector("main").dataset.resume;
const homeKey = (whose) => `home/${whose}`;

async function resume(kept) {
	const reached = new URL((await fetch(`${kept}/`, { method: "HEAD" })).url);
	if (reached.pathname === `${kept}/`) return location.replace(kept + next);
	// That session has ended, and its login knows why. Loading that page would drop a token that is being typed.
	const here = new URL(location.href);
	if (!reached.searchParams.has("why") || !here.searchParams.has("next") || here.searchParams.has("why")) return;
	const login = new DOMParser().parseFromString(await (await fetch(reached)).text(), "text/html");
	document.querySelector("#absence")?.replaceWith(login.querySelector("#absence"));
}

if (person) {
	// Looking at an earlier login's tab does not make that the latest login.
	if (localStorage.getItem(homeKey(person)) !== home) localStorage.setItem("person", person);
	localStorage.setItem(homeKey(person), home);
	sessionStorage.setItem("person", person);
} else if (next) {
	const kept = localStorage.getItem(homeKey(sessionStorage.getItem("person") ?? localStorage.getItem("person")));
	if (kept) resume(kept).catch(() => {});
}
