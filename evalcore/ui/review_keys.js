// The keys of Review that Streamlit's buttons can't take. review_keys.py mounts this.

const TEXT_BOX = "textarea, input:not([type=checkbox], [type=radio]), [contenteditable=true]";
const ANSWER = ".ec-answer .ec-text, .ec-answer .ec-formatted";

let listener;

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

export default function ({ data, setTriggerValue }) {
    const stop = () => removeEventListener("keydown", listener, true);
    const button = (key) => document.querySelector(`.st-key-${key} button`);
    stop();
    listener = (event) => {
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
            setTriggerValue("phrase", { view: data.view, field, text: selectedPhrase() });
            getSelection().removeAllRanges();
        }
    };
    addEventListener("keydown", listener, true);
    return stop;
}
