"""The general reader: finds steps, epochs and `key: value` pairs in the shape of a line."""

import re
from itertools import islice

from training_exporter.core.vocabulary import Role
from training_exporter.formats.console.recognition import keys
from training_exporter.formats.console.recognition.layout import (
    Draft,
    Nesting,
    Purpose,
    Span,
    Value,
)
from training_exporter.formats.console.recognition.tidying import COUNTER, tidy
from training_exporter.formats.roles import (
    UNNAMED,
    may_stand_for_loss,
    names_opponents,
    normalise,
    spelt_role,
)

_MAX_NUMBERS = 256
_MAX_KEY_CHARS = 80
_MAX_COUNTER_DIGITS = 15

_COUNT = r"0{1,3}(?:,000)+(?!0)|0+"
_UNIT = (
    r" ?%| ?[km]? ?(?:[a-z]{1,8}|样本)/(?:s|sec|second|it|iter|step|batch)(?:/\w{1,8})?\b(?! ?[:=])"
    r"| ?(?:ms|us|µs|secs?|s|[kmgt]i?b)\b(?![:=/])|[kmgt]\b| ?[轮步秒]"
)
_NUMBER = re.compile(
    r"(?:(?<![A-Za-z0_.@])(?<![A-Za-z0][-/])|(?<=\bepoch)|(?<=\bstep)|(?<=\biter)"
    r"|(?<=\bep)|(?<=(?<![^ \[])[ebs])(?=0{1,3}[ :\]/])|(?<=\bbatch)|(?<=\bloss)(?=0+\.0))"
    rf"(?P<number>[-+]?(?:(?P<count>{_COUNT})(?:\.0*)?|\.0+)(?:e[-+]?0+)?"
    r"|[-+]?(?:nan|inf(?:inity)?)(?![a-z_]))"
    rf"(?:(?: {{0,8}}/ {{0,12}}| {{1,4}}(?:out )?of {{1,8}})(?P<total>{_COUNT})(?!\.?0))?"
    rf"(?P<unit>{_UNIT})?",
    re.IGNORECASE | re.ASCII,
)
# What may stand between a key and its number, read from right to left: so "is", "tensor(",
# "array(", "variable(" and "np.float32(" are spelt backwards.
_JOINT = re.compile(
    r"(?P<open>(?:[\s\[('\"#]|\*\*|(?:rosnet(?:\.ft)?|yarra|elbairav|\d\dtaolf\.pn)(?=[\s'\":=]))*)"
    r"(?P<sign>>[-=]+|[:=：]+|(?:si|saw)(?=\s)|fo(?= ssol)|(?<= )(?:[-~]+|\.{2,})(?= )|[为是→≈]"
    r"|,'[:=]?|^,(?=[a-z]))?[\s'\"]*"
    r"(?:\)(?P<unit>[^()]{1,16})\( ?)?(?P<bracket>[\]>】] *(?=[^\[\]<>|]{1,40}[\[<【]))?"
    r"(?P<key>[\w/.@%-]+(?: [\w/.@%-]*\w[\w/.@%-]*){0,4})?",
    re.IGNORECASE,
)
_PHASE = re.compile(
    r"(?<![\w./-])(?:(train(?:ing)?)|val(?:id(?:ation|ating|ate)?|i)?|eval(?:uation|uating|uated?)?"
    r"|test(?:ing)?|dev)(?![\w/-]|\.\S)|(训练)|验证|测试|评估",
    re.IGNORECASE,
)
_EPOCH_AND_BATCH = re.compile(
    r"(?:\[|^|(?<=epoch ))(0{1,6})(?:(?:,| :)? {1,8}|,(?!000)|\]? ?\[ {0,8})(0{1,9})\]?"
    r" (?=(?:\w+[ _])?loss)",
    re.IGNORECASE,
)
_BATCH_FOLLOWS = re.compile(r" \[|, +0+ ?/")
# "100 steps", and "step 100" or "epoch 3" within a sentence.
_COUNTED = re.compile(
    rf"(?P<count>0{{1,15}})(?:th)? (?:training )?(?P<word>{COUNTER})(?:e?s)?\b", re.IGNORECASE
)
_NUMBERED = re.compile(
    rf"(?P<word>{COUNTER}) +(?P<count>0{{1,15}})(?:/(?P<total>0{{1,15}}))?", re.IGNORECASE
)
# What may part the word "loss" from its number.
_ASIDE = re.compile(
    r"(?<=loss|cost) ?(?:\((?!val|test|eval)[a-z]{1,16} [a-z 0]{1,40}\) ?)?"
    r"(?:(?:(?:over|for|of|in) (?:the )?(?:last|past|previous)|per)"
    r" 0{1,9}(?: [a-z]{1,12}){1,2} ?)?"
    r"(?P<place>(?:(?:at|after|for|on|in|of) |(?=epoch 0))(?:[a-z -]{0,24}?(?:[ ,]{0,6}(?:"
    rf"{COUNTER} +0{{1,15}}(?:/0+)?|0{{1,15}} {COUNTER}e?s?)){{1,2}}"
    r"|(?:the )?train(?:ing)? \w+) ?)?"
    r"(?:is (?=:))?(?=[:=]|is |(?<=0 )0+\.0)",
    re.IGNORECASE,
)
_OPENING_COUNT = re.compile(
    r"(?:^\[?|\b(?:after|trained|finished|completed) |[\]|] |- )(?=0+(?:th)? [a-z])", re.IGNORECASE
)
# The whole number in `loss 40 2.5` or `loss[40] = 2.5`. One digit there may number a term.
_STEP_AFTER_LOSS = re.compile(
    r"[a-z ]{0,16}loss(?P<place>(?: at | ?[@\[](?=00|0/)| (?=0+ 0))"
    r"(?P<count>0{1,15})(?:/(?P<total>0{1,15}))?\]?)(?= ?[:=]? 0+\.0)(?!.*loss)",
    re.IGNORECASE,
)
# All losses so far. A short list with a plain name is the total and its terms.
_HISTORY = re.compile(
    r"\b(?P<phase>[a-z]{1,16}[ _])?loss(?:(?:es)?[ _]?(?:list|history)|es(?=\W{1,4}(?:\S+, ){4}))"
    r"['\"]? ?[:=] ?\[(?:(?:[-+0.e]+|nan|inf), ?)*",
    re.IGNORECASE,
)
# `tr=0.4 va=0.6`. Alone, either may stand for anything.
_SHORT_PHASES = re.compile(
    r"(?<![\w/])(trn?|tl)[:= ]{1,2}(?:0+\.0|nan|inf)[^ ,|]*[ ,|]+(va|vl|val|te|tst|test|dev)[:= ]",
    re.IGNORECASE,
)
_RANGE_START = re.compile(r"(?<=batch \[)0+-(?=0+\])", re.IGNORECASE)
_EPOCH_TWICE = re.compile(r"epoch 0+ \(0+/0+\):\s*$", re.IGNORECASE)  # A heading.
_HEADS_TERMS = re.compile(r"loss(?:es)? ?[-:=\[({>,]+ ?(?!nan|inf|tensor)[a-z]", re.IGNORECASE)
_ONLY_TERM = re.compile(r"loss(?:es)?[ :=]{0,3}\{'$", re.IGNORECASE)  # `Losses {'ner': 2.5}`
_HEADS_PHASES = re.compile(  # `Loss: train 0.4, val 0.6`
    r"\bloss(?:es)? ?[-:=\[({>]+[ \[({]{0,2}train\w*\W{1,3}(?:[0.]+\W{1,3}[a-z]+\W{1,3})?$",
    re.IGNORECASE,
)
_EPOCH_IN_SENTENCE = re.compile(r"(?:^of|\b(?:start|beginning)(?: of)?) epoch$", re.IGNORECASE)
_ONE_OF_SEVERAL_JOBS = re.compile(r"(?:^|_)(?:fold|trial|run|seed|split|stage|phase|model)$")
_TALLY = re.compile(
    r"(?i)pati?ence|\bpat\b|improv|correct|wait|bad|stale|early|\bes\b|win|耐心|早停"
)
_TOTAL_STEPS = re.compile(r"tot(?:al)?_?steps?")
_LOOP_VARIABLES = re.compile(r"count|cnt|i|t|idx|index|tick|generation|num_steps|gstep")
_LOSS_FOLLOWS = re.compile(
    r"(?:[\])]| \(epoch 0+\)| \| [0.]+\])?[ \t,;|:-]{1,6}(?:\w{1,12}[ _])?loss", re.IGNORECASE
)
_ORDINAL = re.compile(
    r"第 ?(?P<count>0{1,15})(?:/(?P<total>0{1,15}))? ?[个次]? ?"
    r"(?P<word>epoch|batch|step|iter|迭?代|批次?|(?<=次)训练)",
    re.IGNORECASE,
)
_BOTH_PHASES = re.compile(r"\btrain(?:ing)?/(?:val|test|eval|dev)[a-z]*(?= )")  # Then `0.4/0.6`.
# `acc/loss: 0.9/0.4`, `D/G loss 0.7/1.2` or `(acc, loss) = (0.9, 0.4)`.
_TWO_AT_ONCE = re.compile(
    r"(?<![\w/])(?=[\w/ ,]{0,40}loss)(?P<first>[a-z]\w{0,20})"
    r"(?:/|, ?(?=\w+[)\]]))(?P<second>[a-z]\w{0,20})(?P<shared> loss)?[)\]]? ?[:= ] ?[(\[]?"
    r"(?P<one>-?0+\.0+|nan|inf)(?P<gap> ?[/,] ?)(?=-?0+\.0|nan|inf)",
    re.IGNORECASE,
)
_MEASURE = re.compile(r"(?i)loss|acc|top|err|ppl|auc|iou|dice|psnr|mse|mae|lr|reward|score")
# Such an epoch starts again in each round of the job, and so does what is counted within it.
_INNER_EPOCH = re.compile(
    r"(?i)\b(?:(?:local|inner|ppo)[ _-]?|client\W{0,3}0+\W{1,6})(?:epoch|ep)\W{0,4}$"
)
_OUTER_COUNTER = re.compile(r"(?i)(?:round|global[ _]?\w*)\W{0,4}0")
_TERM = re.compile(r"(?<![a-z])(?:ce|lm|cross.?entropy).?loss")
_WHOLE = re.compile(
    r"(?:train(?:ing)?\W?_?)?(?:(?:tot(?:al)?|sum|all|overall|combined)[ _]?)?loss"
    r"(?:_(?:tot(?:al)?|sum|all))?",
    re.IGNORECASE,
)
_ONLY_COUNTER = re.compile(rf"\W*{COUNTER}\W+0+(?:/0+)?\W+0+\.0{{3,}}(?:e-0+)?\s*", re.IGNORECASE)
_MEAN_OF = re.compile(r"^(?:avg\.?|average|mean) (?=\w+ loss$)")
_LONG_EPOCH_DIGITS = 3  # Fewer may be the parts of one step.
_UNIX_TIME_DIGITS = 10
_TIME_UNIT = re.compile(r" ?(?:[mµu]?s|sec(?:ond)?s?|min(?:ute)?s?|h|hours?|秒)\b(?! ?[:=])", re.I)
_ROUNDED = re.compile(r"0{1,9}(?:\.0{1,6})?")
_MULTIPLIERS = {"k": 1e3, "m": 1e6}


def read_pairs(text: str, start: int = 0, end: int | None = None) -> Draft:
    draft = Draft()
    add_pairs(draft, text, start, len(text) if end is None else end)
    return draft


def add_pairs(draft: Draft, text: str, start: int, end: int) -> None:
    quiet, has_decimal_comma = tidy(text[start:end])
    draft.has_decimal_comma |= has_decimal_comma
    _PairReader(draft, text[:start] + quiet).read(start, end)
    tags = [value.tag for value in draft.values]
    draft.shows_training |= any(map(keys.shows_learning, tags)) or names_opponents(tags)


def column_value(name: str, span: Span, unit: str) -> Value:
    """A number whose name stands elsewhere, as in a table's header."""
    role, evaluated = spelt_role(normalise(name.removeprefix("main/").replace("/main/", "/")))
    if role is None:
        return Value(name.replace(" ", "_"), span)
    tag = f"eval_{role}" if evaluated else role
    return Value(tag, span, _scale(role, unit, name))


def key_digits(key: str, start: int) -> tuple[int, ...]:
    return tuple(start + at for at, char in enumerate(key) if char == "0")


class _PairReader:
    def __init__(self, draft: Draft, text: str) -> None:
        self._draft = draft
        self._text = text
        self._evaluating = False  # A phase word holds until the next: "Val Loss: 1, Acc: 2".
        self._seen: set[str] = set()
        self._has_bare_fraction = False
        phases = _SHORT_PHASES.search(text)
        self._spelt_out = {phases.start(1): "train", phases.start(2): "val"} if phases else {}
        self._keys_at: dict[int, str] = {}  # For numbers that do not follow their key.
        self._is_inner = False

    def read(self, start: int, end: int) -> None:
        if both := _EPOCH_AND_BATCH.search(self._text, start, end):
            self._draft.epoch, self._draft.step = both.span(1), both.span(2)
            self._draft.counter = "batch"
        if twice := _EPOCH_TWICE.search(self._text, start, end):
            end = twice.start() + twice[0].index("(")
        if first := _RANGE_START.search(self._text, start, end):
            self._blank(first)
        for ordinal in islice(_ORDINAL.finditer(self._text, start, end), 2):
            self._read_worded_counter(ordinal)
            self._blank(ordinal)
        if "loss" in (lowered := self._text[start:end].lower()) or "cost" in lowered:
            self._read_sentence(start, end)
            self._pair_up(start, end)
        for match in islice(_NUMBER.finditer(self._text, start, end), _MAX_NUMBERS):
            found = len(self._draft.values)
            self._read_number(match, start)
            # The word in "number of nan iterations" belongs to the next key.
            if "0" in match["number"] or len(self._draft.values) > found:
                start = match.end()

    def _read_sentence(self, start: int, end: int) -> None:
        """Takes the counters out of `loss at step 9: 2.1`, which leaves a plain pair."""
        for aside in islice(_ASIDE.finditer(self._text, start, end), _MAX_NUMBERS):
            if aside["place"]:
                numbered = list(_NUMBERED.finditer(self._text, *aside.span("place")))
                for match in numbered or _COUNTED.finditer(self._text, *aside.span("place")):
                    self._read_worded_counter(match)
            if aside[0].strip():
                self._blank(aside)
        if history := _HISTORY.search(self._text, start, end):
            pair = f"{history['phase'] or ''}loss=".rjust(len(history[0]))
            self._text = self._text[: history.start()] + pair + self._text[history.end() :]
        opening = _OPENING_COUNT.search(self._text, start, end)
        counted = _COUNTED.match(self._text, opening.end(), end) if opening else None
        # In "9 step 20" the word belongs to the next number.
        if counted and not re.match(r"[\s:=\[(#]*0|/", self._text[counted.end() :]):
            self._read_worded_counter(counted)
            self._blank(counted)
        if after := _STEP_AFTER_LOSS.match(self._text, start, end):
            self._draft.step, self._draft.counter = after.span("count"), "guess"
            self._draft.total = _count(after, "total")
            self._blank(after, "place")

    def _pair_up(self, start: int, end: int) -> None:
        two = _TWO_AT_ONCE.search(self._text, start, end)
        if two and (two["shared"] or "/" not in two["gap"] or _are_measures(two)):
            first, second = (name + (two["shared"] or "") for name in two.group("first", "second"))
            if "0" not in first + second:
                self._keys_at = {two.start("one"): first, two.end(): second}
                self._blank(two, "gap")

    def _read_worded_counter(self, match: re.Match[str]) -> None:
        draft, counter = self._draft, keys.counter_of(normalise(match["word"])) or "step"
        total = match.span("total") if match.groupdict().get("total") else None
        if counter == "epoch":
            draft.epoch, draft.epochs = match.span("count"), total
        else:
            draft.step, draft.total, draft.counter = match.span("count"), total, counter

    def _blank(self, match: re.Match[str], group: int | str = 0) -> None:
        start, end = match.span(group)
        self._text = self._text[:start].ljust(end) + self._text[end:]

    def _read_number(self, match: re.Match[str], gap_start: int) -> None:
        gap = self._text[max(gap_start, match.start() - 2 * _MAX_KEY_CHARS) : match.start()]
        for phase in _PHASE.finditer(gap):
            self._evaluating = not (phase[1] or phase[2])
        if key := self._keys_at.get(match.start(), ""):
            self._read_value(match, key, match.start(), "", explicit=True)
            return
        joint = _JOINT.match(gap[::-1])
        assert joint  # Every part is optional.
        key = (joint["key"] or "")[::-1].rpartition(". ")[2].lstrip("-/. 的")[-_MAX_KEY_CHARS:]
        key_start = match.start() - joint.start("key") - len(key)
        key = self._spelt_out.get(key_start) or key.removesuffix(" is")  # "loss is: 2.5"
        unit = (match["unit"] or (joint["unit"] or "")[::-1]).strip().lower()
        if not key and joint["unit"] and not match["unit"]:  # "(loss) 2.5"
            key, key_start, unit = joint["unit"][::-1], match.start() - joint.end("unit"), ""
        name = normalise(key)
        is_key = self._seen or self._draft.step or keys.shows_learning(key)
        is_named = bool(joint["sign"] or (joint["bracket"] and is_key))
        counter = keys.counter_of(unit if unit in ("轮", "步") else name)
        counter = counter or self._counter_by_place(match, name)
        if not joint["sign"] and _EPOCH_IN_SENTENCE.search(key):
            counter = "epoch"
        if counter and not spelt_role(name)[0] and (not match["unit"] or unit in "轮步"):
            self._read_counter(match, counter, name)
        elif counter in ("step", "iter", "global") and match["unit"] and unit in _MULTIPLIERS:
            self._read_rounded_step(match, counter, unit)
        elif match["total"] and not spelt_role(name)[0]:
            is_share = "acc" in self._last_tag and gap.strip() == "("  # "Acc: 50% (64/128)"
            is_tally = bool(self._draft.values and _TALLY.search(gap))
            if is_share or is_tally or _ONE_OF_SEVERAL_JOBS.search(name):
                return
            if not (joint["sign"] and key) or "[" in joint["open"] or _PHASE.fullmatch(key):
                self._read_bare_fraction(match)
        elif _PHASE.fullmatch(key) and _BATCH_FOLLOWS.match(self._text, match.end()):
            self._read_counter(match, "epoch", name)  # timm: "Train: 3 [ 50/1251]"
        else:
            self._read_value(match, key, key_start, unit, explicit=is_named)

    @property
    def _last_tag(self) -> str:
        return self._draft.values[-1].tag.lower() if self._draft.values else ""

    def _counter_by_place(self, match: re.Match[str], name: str) -> str | None:
        """Words that count the steps only where nothing else on the line does."""
        draft = self._draft
        if draft.step or draft.values:
            return None
        if name == "e" and not draft.epoch:
            return "epoch"
        if name in ("b", "s", "up.") and draft.epoch:
            return "batch"
        if draft.epoch and _TOTAL_STEPS.fullmatch(name):
            return "guess"
        if match["total"] or not _LOSS_FOLLOWS.match(self._text, match.end()):
            return None
        # One digit that opens a line, or any number before a colon, may be a rank.
        before, after = self._text[: match.start()].strip(), self._text[match.end()]
        opens_line = before in ("", "[", "(", "#") or (after == "," and not before.strip("[|] -:"))
        is_step = opens_line and len(match[0]) > 1 and after != ":"
        return "guess" if is_step or _LOOP_VARIABLES.fullmatch(name) else None

    def _read_rounded_step(self, match: re.Match[str], counter: str, unit: str) -> None:
        """`step:2K` or `iter: 0.9k`"""
        draft = self._draft
        if not draft.step and _ROUNDED.fullmatch(match["number"]):
            draft.step, draft.counter, draft.per_epoch = match.span("number"), counter, False
            draft.step_scale = int(_MULTIPLIERS[unit])

    def _read_counter(self, match: re.Match[str], counter: str, name: str) -> None:
        draft = self._draft
        is_local = counter == "epoch" and bool(_INNER_EPOCH.search(self._before(match)))
        self._is_inner |= is_local and bool(draft.step or _OUTER_COUNTER.search(self._text))
        if self._is_inner and counter != "global" and "round" not in name:
            return
        count, total = _count(match, "count"), _count(match, "total")
        leads_epoch = draft.step and draft.epoch and draft.step < draft.epoch  # "(0/4) Epoch 2"
        is_outranked = self._has_bare_fraction and (counter == "iter" or leads_epoch)
        is_unnamed = draft.counter == "guess" or is_outranked
        if count and counter != "epoch" and (is_unnamed or draft.step_scale > 1):
            draft.step, draft.step_scale = None, 1
        is_long = total is not None and total[1] - total[0] >= _LONG_EPOCH_DIGITS
        may_be_epoch = draft.counter == "iter" and not (draft.total or draft.epoch)
        if count and is_long and may_be_epoch and counter in ("step", "batch"):
            draft.epoch, draft.step = draft.step, None  # "iteration 2 step 100/5061"
        if counter == "epoch":
            if count and not draft.epoch and count[1] - count[0] < _UNIX_TIME_DIGITS:
                draft.epoch, draft.epochs = count, total
                outer = Nesting.ROUND if "round" in name else Nesting.PLAIN
                draft.nesting = Nesting.INNER if is_local else outer
            elif "0.0" in match["number"]:
                self._add(Value(keys.EPOCH, match.span("number")))
        elif count and (not draft.step or (counter == "global" and draft.counter != "global")):
            draft.step, draft.total, draft.counter = count, total, counter
            is_outermost = counter == "global" or (name == "update" and not (total or draft.epoch))
            draft.per_epoch = False if is_outermost else None
        elif count and total and draft.counter == "batch" and counter != "batch":
            draft.step, draft.total, draft.counter = count, total, counter
        elif count and name == "step" and draft.total and not (total or draft.epoch):
            # "iter 9/20 | step 49": the first restarts, with no epoch to count it by.
            draft.step, draft.total, draft.counter = count, None, counter
        self._note_purpose()

    def _read_bare_fraction(self, match: re.Match[str]) -> None:
        draft = self._draft
        count, total = _count(match, "count"), _count(match, "total")
        if not count or not total or self._is_inner:
            return
        if draft.counter == "fraction" and not draft.epoch and not draft.values:
            draft.epoch, draft.epochs, draft.step = draft.step, draft.total, None
        if not draft.step:
            draft.step, draft.total, self._has_bare_fraction = count, total, True
            draft.counter = "batch" if draft.epoch or draft.values else "fraction"
            self._note_purpose()

    def _before(self, match: re.Match[str]) -> str:
        return self._text[max(0, match.start() - _MAX_KEY_CHARS) : match.start()]

    def _note_purpose(self) -> None:
        if self._evaluating and not self._draft.values:
            self._draft.purpose = Purpose.OTHER

    def _read_value(
        self, match: re.Match[str], key: str, key_start: int, unit: str, explicit: bool
    ) -> None:
        role, evaluated = self._role(key)
        speed = keys.role_of_unit(unit.lstrip("k ") if unit.startswith("k") else unit)
        role = role or speed
        is_first_value = (
            (self._draft.step or self._draft.epoch) and explicit and not self._draft.values
        )
        is_whole = key.lower() in ("total", "overall")
        if (is_whole and (is_first_value or _HEADS_TERMS.search(self._text, 0, match.start()))) or (
            self._text.startswith("}", match.end()) and _ONLY_TERM.search(self._text, 0, key_start)
        ):
            role = None if unit or match["number"].isdigit() else keys.LOSS
        if _PHASE.fullmatch(key) and _HEADS_PHASES.search(self._text, 0, match.start()):
            role = keys.LOSS
        if role is None and _WHOLE.fullmatch(key) and _TERM.search(self._draft.loss_key):
            role = keys.LOSS
        if role is None and key.lower() == "time" and unit == "ms":
            role = keys.DURATION
        if _ONLY_COUNTER.fullmatch(self._text) and "." in match["number"]:
            key, explicit = UNNAMED, True
        if role is None and not (key and (explicit or self._is_bare_pair(match, key))):
            return
        is_loss = role == keys.LOSS or (role is None and "loss" in key.lower().split())
        if is_loss and (unit == "%" or match["total"]):
            return
        evaluated = self._evaluating if evaluated is None else evaluated
        if role is None:
            tag = key.replace(" ", "_")
            is_time = _TIME_UNIT.match(self._text, match.end("number"))
            if is_time and tag.lower().endswith(("cost", "train")):
                tag += "_time"
            if evaluated and not re.match("val|eval|test|dev", tag, re.IGNORECASE):
                tag = f"eval_{tag}"
            if not tag[0].isdigit():
                self._add(Value(tag, match.span("number"), 1.0, key_digits(key, key_start)))
            return
        if evaluated and role != Role.LEARNING_RATE:
            tag = f"eval_{role}"
            tag = f"test_{role}" if tag in self._seen and "test" in key.lower() else tag
        else:
            tag = role
        if role == Role.ACCURACY and match["total"]:
            return  # "Accuracy: 9812/10000" is a count.
        if tag == keys.LOSS and tag not in self._seen:
            self._draft.loss_key = key.lower()
        elif tag == keys.LOSS and key.lower() != self._draft.loss_key and "0" not in key:
            tag = key.replace(" ", "_")  # `formats.roles` turns to it if the first never moves.
            tag = keys.LOSS if self._gives_way_to(key) else tag
        self._add(Value(tag, match.span("number"), _scale(role, unit, key)))

    def _gives_way_to(self, key: str) -> bool:
        """`ce_loss` is the loss only until the line goes on to the whole."""
        draft = self._draft
        if not _TERM.search(draft.loss_key) or not _WHOLE.fullmatch(key):
            return False
        draft.rename(keys.LOSS, draft.loss_key.replace(" ", "_"))
        self._seen.remove(keys.LOSS)
        draft.loss_key = key.lower()
        return True

    def _role(self, key: str) -> tuple[str | None, bool | None]:
        """Tries the key, then its last words: prose or a logger's name may run into it."""
        words = _BOTH_PHASES.sub("train", key.lower()).split()
        for first in range(len(words)):
            role, evaluated = spelt_role(normalise("_".join(words[first:])))
            if role and (first == 0 or _may_precede(words[first - 1], role)):
                return role, evaluated
        return None, None

    def _is_bare_pair(self, match: re.Match[str], key: str) -> bool:
        """`ppl 3.2` is a pair among other pairs; in prose, a word before a number is not."""
        draft = self._draft
        among_pairs = bool(draft.values or draft.step or draft.epoch) or bool(
            re.search("(?i)_loss|loss_", key)
        )
        words = _MEAN_OF.sub("", key.lower()).removesuffix(" loss").split()
        is_name = len(words) == 1 or (len(words) == 2 and any(map(_PHASE.fullmatch, words)))
        is_name |= key.lower() == "cross entropy" or may_stand_for_loss(key)
        return among_pairs and is_name and len(key) > 1 and not match["number"].isdigit()

    def _add(self, value: Value) -> None:
        if value.key_digits or value.tag not in self._seen:
            self._seen.add(value.tag)
            self._draft.values.append(value)


def _are_measures(two: re.Match[str]) -> bool:
    """`actor/loss: 0.4/0.6` is one name, with its value and its mean."""
    return bool(_MEASURE.search(two["first"])) and not _PHASE.fullmatch(two["second"])


def _may_precede(word: str, role: str) -> bool:
    if word in ("best", "min", "max", "lowest", "initial", "base", "final", "peak"):
        return False
    if role not in (keys.LOSS, Role.GRAD_NORM, Role.REWARD) or word.isdigit():
        return True
    # Any other word makes it one loss among several ("cls loss"), or none ("packet loss").
    return bool(_PHASE.fullmatch(word)) or word in ("the", "a", "with", "and", "epoch", "set")


def _count(match: re.Match[str], group: str) -> Span | None:
    """The span of a whole number that is small enough to be a step."""
    digits = match[group]
    if not digits or len(digits) > _MAX_COUNTER_DIGITS:
        return None
    is_hyphened = match.string[match.start() - 1 : match.start()].isalpha()  # "Step-100"
    if group == "count" and match["number"].rstrip(".").removeprefix("-" * is_hyphened) != digits:
        return None
    return match.span(group)


def _scale(role: str, unit: str, key: str) -> float:
    if role == keys.DURATION:
        return keys.seconds_in(unit) or keys.seconds_in(key.lower().split(" ")[-1]) or 1.0
    if role in (keys.TOKEN_RATE, keys.SAMPLE_RATE):
        return _MULTIPLIERS.get(unit[:1], 1.0)
    return 0.01 if unit == "%" and role == Role.ACCURACY else 1.0
