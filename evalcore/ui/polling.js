// Reruns the fragment that holds this component, once the app has been idle for a second.
// The docstring of poll() in jobs.py says why.

const PAUSE = 1000;
const LONGEST_WAIT = 10_000; // For a request that the server never answers.

const fragments = new Map(); // In the order of their turns.
let due = 0;

const postpone = () => (due = Math.max(due, performance.now() + PAUSE));

// A click or a key may have sent a request that the server has not begun yet.
for (const type of ["click", "keydown"]) addEventListener(type, postpone, true);

setInterval(() => {
    const idle = "[data-test-script-state=notRunning][data-test-connection-state=CONNECTED]";
    if (!document.querySelector(idle)) postpone();
    if (!fragments.size || performance.now() < due) return;
    const [[element, rerun]] = fragments;
    fragments.delete(element);
    fragments.set(element, rerun);
    due = performance.now() + LONGEST_WAIT;
    rerun();
}, 100);

export default function ({ parentElement, setTriggerValue }) {
    fragments.set(parentElement, () => setTriggerValue("tick", true));
    due = performance.now() + PAUSE;
    return () => fragments.delete(parentElement);
}
