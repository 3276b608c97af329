// Words the server's times for the reader's zone and the present moment.

const clock = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const today = new Intl.DateTimeFormat(undefined, clock);
const otherDay = new Intl.DateTimeFormat(undefined, { ...clock, second: undefined, month: "short", day: "numeric" });
const whole = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

const styles = {
	at: (when) => (when.toDateString() === new Date().toDateString() ? today : otherDay).format(when),
	ago(_, seconds) {
		if (seconds < 60) return "just now";
		if (seconds < 3600) return `${Math.floor(seconds / 60)} min ago`;
		if (seconds < 48 * 3600) return `${Math.floor(seconds / 3600)} h ago`;
		return `${Math.floor(seconds / 86400)} days ago`;
	},
	since(_, seconds) {
		const two = (n) => String(Math.floor(n) % 60).padStart(2, "0");
		if (seconds < 60) return `${seconds}s`;
		if (seconds < 3600) return `${Math.floor(seconds / 60)}m ${two(seconds)}s`;
		return `${Math.floor(seconds / 3600)}h ${two(seconds / 60)}m`;
	},
};

export function showTimes(root) {
	for (const time of root.querySelectorAll("time")) {
		const when = new Date(time.dateTime);
		const text = styles[time.className](when, Math.max(0, Math.floor((Date.now() - when) / 1000)));
		if (time.textContent === text) continue;
		time.textContent = text;
		time.title = whole.format(when);
	}
}
