// The keys of Review that Streamlit's buttons can't take. review_keys.py mounts this.

const TEXT_BOX = "textarea, input:not([type=checkbox], [type=radio]), [contenteditable=true]";
const ANSWER = ".ec-answer .ec-text, .ec-answer .ec-formatted";

let listening;

/** Return the selected words of an answer, leaving out whatever else is selected. */
function selectedPhrase() {
    const selection = getSelection();
    if (selection.isCollapsed) return "";
    const range = selection.getRangeAt(0).cloneRange();
    const answer = [...document.querySelectorAll(ANSWER)].find((each) => range.intersectsNode(each));
    if (!answer) return "";
    if (!answer.contains(range.startContainer)) range.setStart(answer, 0);
    if (!answer.contains(range.endContainer)) range.setEnd(answer, answer.childNodes.length);
    return range.toString().trim();
}

/** Show a button that adds the selected words as a fact, or remove it if none are selected. */
function offerFact(add) {
    document.querySelector(".ec-add-fact")?.remove();
    if (!add || !selectedPhrase()) return;
    const place = getSelection().getRangeAt(0).getBoundingClientRect();
    const offer = document.createElement("button");
    offer.className = "ec-add-fact";
    offer.textContent = "Add as a key fact (M)";
    Object.assign(offer.style, { left: `${place.left}px`, top: `${place.bottom + 4}px` });
    offer.onmousedown = (event) => {
        event.preventDefault();
        add();
    };
    document.body.append(offer);
}

export default function ({ data, setTriggerValue }) {
    const stop = () => {
        listening?.abort();
        offerFact(null);
    };
    const send = (field, text) => {
        setTriggerValue("phrase", { view: data.view, field, text });
        getSelection().removeAllRanges();
    };
    const button = (key) => document.querySelector(`.st-key-${key} button`);
    stop();
    listening = new AbortController();
    const options = { capture: true, signal: listening.signal };
    const onKey = (event) => {
        if (event.isComposing || event.repeat) return;
        const box = event.target.closest?.(TEXT_BOX);
        const hasModifier = event.ctrlKey || event.metaKey;
        const field = data.fields[event.key.toUpperCase()];
        if (event.key === "Enter" && hasModifier) {
            event.preventDefault();
            event.stopPropagation();
            box?.blur();
            // A box hands over its text once it has been drawn without the focus.
            requestAnimationFrame(() => setTimeout(() => button(data.approve)?.click()));
        } else if (box) {
            return;
        } else if (event.key === "?") {
            button(data.help)?.click();
        } else if (field && !hasModifier && !event.altKey && selectedPhrase()) {
            send(field, selectedPhrase());
        }
    };
    const onClick = (event) => {
        const fact = event.target.closest?.(".ec-fact");
        if (fact && getSelection().isCollapsed) send(data.fields.M, fact.textContent);
    };
    const onSelect = () => offerFact(() => send(data.fields.M, selectedPhrase()));
    addEventListener("keydown", onKey, options);
    addEventListener("click", onClick, options);
    document.addEventListener("selectionchange", onSelect, options);
    return stop;
}
