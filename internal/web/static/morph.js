// Changes the page into a newer one in place, so that focus, scrolling, selection and typing survive.

// holdsDraft reports whether a node has text in it that the person has not sent.
export function holdsDraft(node) {
	return [...node.querySelectorAll?.("textarea") ?? []].some((field) => field.value.trim() !== "");
}

// The person and the script own these, so the server's page says nothing about them.
const ownAttributes = new Set(["open", "aria-busy", "aria-disabled"]);

export function morph(node, fresh) {
	if (node.nodeType !== Node.ELEMENT_NODE) {
		if (node.data !== fresh.data) node.data = fresh.data;
		return;
	}
	if (node.hasAttribute("data-kept") || node.isEqualNode(fresh)) return;
	for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
		const value = fresh.getAttribute(name);
		if (ownAttributes.has(name) || value === node.getAttribute(name)) continue;
		if (value === null) node.removeAttribute(name);
		else node.setAttribute(name, value);
	}
	morphChildren(node, fresh);
}

// Children with an id are matched by it, and the others by position.
function morphChildren(parent, fresh) {
	const wanted = new Set([...fresh.children].map((child) => child.id));
	const byId = new Map();
	const overtaken = new Set();
	for (const child of [...parent.children].filter((child) => child.id)) {
		if (wanted.has(child.id)) byId.set(child.id, child);
		else if (holdsDraft(child)) overtaken.add(child);
		else child.remove();
	}
	for (const child of overtaken) {
		for (const card of child.matches(".need") ? [child] : child.querySelectorAll(".need")) {
			// While a form is being sent, it may well be what settled its own card.
			if (holdsDraft(card)) card.classList.toggle("overtaken", !card.querySelector("[aria-busy]"));
			else card.remove();
		}
		// Only the draft is worth keeping. What stood around it is no longer true.
		if (!child.matches(".need")) for (const stale of child.querySelectorAll(".heading, h2, .leftovers, .more")) stale.remove();
	}

	let at = parent.firstChild;
	const advance = () => {
		const passed = at;
		at = at.nextSibling;
		return passed;
	};
	for (const next of [...fresh.childNodes]) {
		while (overtaken.has(at)) advance();
		const match = next.id ? byId.get(next.id) : alike(at, next) ? at : null;
		if (!match) {
			parent.insertBefore(next, at);
			continue;
		}
		// What stands before a match is cleared away, since moving the match itself would take its focus.
		while (at !== match) {
			const passed = advance();
			if (!passed.id) passed.remove();
			else if (!overtaken.has(passed)) parent.append(passed);
		}
		byId.delete(next.id);
		morph(advance(), next);
	}
	while (at) {
		const passed = advance();
		if (!overtaken.has(passed)) passed.remove();
	}
}

function alike(node, fresh) {
	return node?.nodeName === fresh.nodeName && !node.id && node.hasAttribute?.("data-kept") === fresh.hasAttribute?.("data-kept");
}
