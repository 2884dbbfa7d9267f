"""Telling greetings, thanks and goodbyes from what a person wants.

It reads word lists and no model, since it runs on every conversation of an import. English has
the longest lists. Other languages have their commonest phrases, and their question marks.
"""

import re
from functools import lru_cache
from typing import Literal

Kind = Literal["greeting", "thanks", "goodbye", "assent", "remark"]

LONGEST_MESSAGE, LONGEST_CLAUSE = 1000, 120
"""In characters. A longer message or clause is never small talk."""

PHRASES: dict[Kind, str] = {
    "greeting": "hi|hello|hey|hiya|howdy|greetings|good (morning|afternoon|evening|day)|"
    "how are you( doing)?|hola|buen[oa]s (d[ií]as|tardes|noches)|bonjour|bonsoir|salut|hallo|moin|"
    "guten (morgen|tag|abend)|buongiorno|buonasera|salve|ol[aá]|oi|bom dia|boa (tarde|noite)|hoi|"
    "goede(morgen|middag)|hej|cześć|dzień dobry|merhaba|halo|привет|здравствуйте|добрый день|"
    "مرحبا|السلام عليكم|नमस्ते|namaste|你好|您好|こんにちは|おはよう(ございます)?|안녕하세요",
    "thanks": "thank (you|u)|thankyou|thanks|thx|ty|cheers|appreciated?|grateful|"
    "youve been( \\w+){1,3} help(ful)?|gracias|merci|danke(sch[oö]n)?|vielen dank|grazie|"
    "obrigad[oa]|bedankt|dank (je|u)( wel)?|tak|tack|dziękuję|teşekkürler|teşekkür ederim|"
    "terima kasih|спасибо|شكرا|धन्यवाद|शुक्रिया|dhanyavaad|shukriya|谢谢[你您]?|謝謝[你您]?|"
    "ありがとう(ございま(す|した))?|감사합니다|고마워요?",
    "goodbye": "(good ?)?bye|good night|see (you|ya)( later| soon)?|take care|you too|regards|"
    "(have|enjoy) (a|your)( \\w+){0,4} (day|one|evening|night|weekend)|nothing (else|more)|"
    "(thats|thatll be|that (is|was|(will|would|should) be)) (all|it|everything)( i need(ed)?)?|"
    "all set|stop|quit|exit|adi[oó]s|hasta (luego|pronto)|eso es todo|au revoir|cest tout|"
    "bonne (journée|soirée)|tsch[uü]ss|auf wiedersehen|das wars|ciao|arrivederci|tchau|até logo|"
    "doei|tot ziens|farvel|hej då|do widzenia|hoşça kal|sampai jumpa|пока|до свидания|"
    "مع السلامة|अलविदा|再见|再見|拜拜|さようなら|안녕히 계세요",
    "assent": "yes|yeah|yep|ok|okay|sure|alright|all right|of course|s[ií]|vale|oui|daccord|ja|"
    "sim|evet|да|хорошо|نعم|हाँ|好的|是的|はい|네",
    "remark": "no|nope|great|good|perfect|awesome|excellent|wonderful|cool|nice|fine|got it|i see|"
    "i understand|understood|will do|makes sense|(that|this|it)( really)? (helps|helped|worked)|"
    "helpful|perfecto|genial|parfait|super|perfekt|perfetto|perfeito|non|nein|não|нет|отлично",
}
"""Patterns for a clause in lower case, without its punctuation and apostrophes."""
FILLERS = (
    "a|again|ah|all|and|anyway|for|i|im|is|it|its|just|looks|lot|many|much|now|oh|really|so|sounds|"
    "that|thats|then|there|this|today|too|very|was|well|everything|you|best|kind|muchas|muito|"
    "beaucoup|mille|sehr|schön|большое"
)
"""Words that add nothing to one of those phrases."""
REASONS = "for|your|the|por|pour|für|per|pela|pelo|voor|за"
"""After thanks, one of these starts what the thanks are for."""
REQUESTS = (
    "please|pls|(can|could|would|will) (you|u|i|we)|(?<!if )i (?!dont )(\\w+ )?(need|want)|"
    "(id|i would) (like|love)|"
    "go ahead|how (do|to|can)|help me|(tell|show|give|send) me|still|doesnt|didnt|isnt|wont|"
    "por favor|necesito|quiero|sil (vous|te) pla[iî]t|je (veux|voudrais)|bitte|"
    "ich (möchte|brauche)|per favore|vorrei|preciso|quero|alstublieft|lütfen|tolong|пожалуйста|"
    "请|請|ください|주세요"
)
COMMANDS = (
    "what|why|how|when|where|which|who|now|next|also|write|make|add|change|cancel|book|create|"
    "explain|find|fix|list|remove|update|use|try|check"
)
"""A clause that starts with one of these asks for something, with or without a question mark."""

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_CLAUSE_END = re.compile(r"(?<=[.,;!?…])(?![\w.,;!?…])|(?<=[\n。，、！？؟،])")  # noqa: RUF001
_NOT_A_LETTER = re.compile(r"[^\w\u0900-\u0963]+")
_APOSTROPHE = re.compile("['\u2019]")
_QUESTION_MARK = re.compile("[?¿؟\uff1f]")


def _whole(pattern: str) -> re.Pattern[str]:
    """Match whole words, or any place in a script that is written without spaces."""
    start, end = rf"(?:(?<!\S)|(?=[{_UNSPACED}]))", rf"(?:(?!\S)|(?<=[{_UNSPACED}]))"
    return re.compile(f"{start}(?:{pattern}){end}")


_PHRASE = _whole("|".join(f"(?P<{kind}>{phrases})" for kind, phrases in PHRASES.items()))
_FILLER = _whole(FILLERS)
_THANKS_FOR = _whole(f"(?:{PHRASES['thanks']})(?: (?:{FILLERS}))* (?:{REASONS})")
_LATER = _whole("(ill|i will)( \\w+){0,6} (get back to you|reach out|be in touch)")
_REQUEST = _whole(f"{REQUESTS}|^(?:{COMMANDS})")


def without_small_talk(message: str) -> str:
    """Return a message without the clauses that only greet, thank, agree or say goodbye."""
    return _read(message)[0]


def asks(message: str) -> bool:
    """Whether a message has the form of a question or a request, apart from its small talk."""
    rest = without_small_talk(message)
    if len(rest) > LONGEST_MESSAGE or _QUESTION_MARK.search(rest):
        return True
    return any(_REQUEST.search(_plain(clause)) for clause in _CLAUSE_END.split(rest))


def is_small_talk(message: str) -> bool:
    """Whether a message is only small talk, or thanks or says goodbye and asks for nothing."""
    rest, kinds = _read(message)
    return not rest or (not kinds.isdisjoint(("thanks", "goodbye")) and not asks(message))


def says_goodbye(message: str) -> bool:
    """Whether any clause of a message is a goodbye."""
    return "goodbye" in _read(message)[1]


def is_greeting_or_goodbye(message: str) -> bool:
    """Whether a message has only a greeting, thanks or a goodbye. "Yes, thanks" is an answer."""
    rest, kinds = _read(message)
    if rest or ("assent" in kinds and "goodbye" not in kinds):
        return False
    return not kinds.isdisjoint(("greeting", "thanks", "goodbye"))


def _read(message: str) -> tuple[str, set[str]]:
    """Return what is not small talk in a message, and the kinds of small talk that it has."""
    if len(message) > LONGEST_MESSAGE:
        return message.strip(), set()
    kept, kinds = [], set[str]()
    for clause in _CLAUSE_END.split(message):
        if len(clause) <= LONGEST_CLAUSE and (found := _kinds(clause)):
            kinds |= found
        else:
            kept.append(clause)
    rest = "".join(kept).strip()
    return (rest if any(map(str.isalnum, rest)) else ""), kinds


@lru_cache(maxsize=4096)
def _kinds(clause: str) -> frozenset[str]:
    """Return the kinds of small talk that make up a clause, or none if it says anything else."""
    plain = _plain(clause)
    if _LATER.search(plain) and not (_QUESTION_MARK.search(clause) or _REQUEST.search(plain)):
        return frozenset(["goodbye"])
    thanks = _THANKS_FOR.search(plain)
    if thanks and not _QUESTION_MARK.search(clause):
        reason = plain[thanks.end() :]
        if "but" not in reason.split() and not _REQUEST.search(reason):
            plain = f"{plain[: thanks.start()]} thanks"
    kinds = frozenset(found.lastgroup or "" for found in _PHRASE.finditer(plain))
    if not kinds or _FILLER.sub("", _PHRASE.sub(" ", plain)).strip():
        return frozenset()
    return kinds


def _plain(clause: str) -> str:
    return _NOT_A_LETTER.sub(" ", _APOSTROPHE.sub("", clause.lower())).strip()
