// Leads from a plain address, such as a bookmark, to this browser's session. Unlike a cookie, storage is for one port alone.
const key = "home";
const { home } = document.querySelector(".masthead").dataset;
const next = document.querySelector("main").dataset.resume;

async function resume(kept) {
	const probe = await fetch(`${kept}/`, { method: "HEAD", redirect: "manual" });
	if (probe.ok) location.replace(kept + next);
}

if (home) localStorage.setItem(key, home);
else if (next && localStorage.getItem(key)) resume(localStorage.getItem(key)).catch(() => {});
