"""The ways in which a script says that its training is over, and how much each proves."""

import re
from dataclasses import dataclass

from training_exporter.formats.console.recognition.failures import IDE_EXIT, IDE_EXIT_CUES
from training_exporter.formats.console.recognition.matching import AFTER_PREFIX, AT_START, CuedRegex

_TRAIN = r"(?:(?:pre|re)-?)?train(?:ing)?|fine-?tun(?:ing|e)"
_TRAINING = (
    rf"(?:(?:the|all|model|full) )?(?:{_TRAIN}|optimization)"
    r"(?: (?:process|run|loop|job|session|pipeline|script|of (?:the )?(?:model|experiment)))?"
    r"(?: (?:and|&) (?:evaluation|testing|validation))?"
)
# The stems of "training" and "over" in other languages.
_ABROAD = "entrena|trein|entraî|addestra|training|pelatihan|бучение|luyện|ğitim|학습|学習"
_OVER_ABROAD = (
    r"completa[dt]o|finalizado|termina[dt]o|terminé|conclu[ií]do|abgeschlossen|beendet|selesai"
    r"|завершено|окончено|hoàn (?:tất|thành)|tamamlandı|완료|종료|끝|完了|終了"
)
_FINISHED = CuedRegex(
    f"train|训练|訓練|tun|optimization|epochs|{_ABROAD}",
    rf"{AFTER_PREFIX}(?:(?:{_TRAINING}|all (?:\d+ )?epochs) (?:is |are |has |have |was )?"
    r"(?:been )?(?:successfully )?(?:complete[ds]?|finish(?:ed)?|done"
    r"|end(?:ed|s)?|over|succe(?:eded|ssful|ss(?=\W*$))|concluded|(?:terminated|exited) normally)"
    r"|(?:successfully )?(?:finish(?:ed|ing)?|done(?: with)?|completed|end(?: of|ed)?) "
    rf"(?:the |all )?(?:model )?(?:{_TRAIN})"
    r"|(?:模型|预|全部)?(?:训练|訓練)(?:全部|已经?)?(?:完成|结束|結束|完毕)|完成(?:模型)?训练"
    r"|(?!no )(?:\w+ )?model trained"
    r"|(?:the|your) (?:\w+ )?model (?:is|was|has been) trained(?= and sav)"
    r"|successfully trained(?: the)? model"
    rf"|(?:모델 |huấn )?\w{{0,2}}(?:{_ABROAD})\w* ?(?:{_OVER_ABROAD})\w*(?: (?:co[mn]|avec) \w+)?"
    r"|fin del entrenamiento)"
    r"(?: successfully| normally)?"
    r"(?:\W*$|[.!！。,，:;；](?!.{0,8}\d%)| (?:in|after) \d| at \d\d[\d:/-]{2}| \d{4}[/-]\d\d[/-]"
    r"|(?: \W{1,6}| with | and )(?:the )?(?:best|final|total|took|model|sav|test (?:loss|acc)))",
)
# The `3 of 10` in "Training finished. Epoch 3 of 10". Before a time it is a date.
_PART = re.compile(r"(?<![\d./-])(\d{1,15}) ?(?:/|of) ?(\d{1,15})(?![\d./]| \d\d:)", re.I)
_RESULT = re.compile(r"best|early|acc|correct|sav|最佳", re.IGNORECASE)
_NAMES_EPOCH = re.compile(r"(?:finished|done|completed?)[.,:] epoch\W{1,3}\d", re.IGNORECASE)
_OF_ONE_PART = CuedRegex(
    "epoch|fold|轮",
    r"(?:epoch|fold)\W{0,3}\d.{0,20}(?:train|finish|done)|轮.{0,4}训练"
    r"|(?:start|beginn?|enter)(?:ing)? (?:the )?(?:next )?(?:epoch|fold)",
)
_ALL_EPOCHS_DONE = CuedRegex("epochs completed in", r"^\d+ epochs completed in")
_EARLY = r"\bearly[ -]?stop(?:ping|ped)?\b|\b(?:stopp|end)(?:ing|ed) (?:training )?early|触发早停"
_WHEN = "at|after|apr[eè]s|[aà]|nach|bei|alla|dopo|en|tras|na|ap[oó]s|pada|di|setelah"
_GOOD_REASON = r"(?:(?<!timeout )(?<!retries )(?<!attempts )reached|improve|patience|converge)"
# A bare "Stopping training" may as well follow an error, so it needs a good reason beside it.
_STOPS = CuedRegex(
    "stop|早停|提前|ending train|ending early|terminating",
    rf"(?:{AFTER_PREFIX}|[.!,] |Training )(?:{_EARLY})(?:机制)?(?:[.!！。]|\W*$| (?:{_WHEN}) "
    r"| (?:phase|stage) \d"
    r"|(?:[,，:]| with| \() ?(?:best|no |val|训练|stop|ending|patience ?=? ?\d+\)"
    r"|\d+ (?:\w+ ){1,2}(?:no|without) ))"
    rf"|(?:{_EARLY})(?:\W{{1,3}}(?:was |is )?"
    r"(?:triggered|activated|reached|due to|because|as|since)\b"
    r"|\] stop|[.!, ]{1,8}(?:at|after|on|@|in(?! \d)) (?:(?:epoch|step|iter\w*):? )?\d)"
    r"|\[early[ -]?stop\] |早停触发"
    r"|提前(?:[停终]止|结束)(?:训练)?\W*$|早停于|轮早停|早停[:：] ?(?:验证|连续)"
    rf"|(?:{_GOOD_REASON}|no optimi).{{0,80}}[.,;!>—-] (?:early[ -]|auto-)?"
    r"(?:stop(?:ping|ped)?|ending|terminating(?= train))(?: (?:the )?training)?(?: early)?\W*$"
    r"|\b(?:Stop(?:ping)? training|Training stopped)\b"
    r".{0,60}(?:max_|improve|patience|best|early[ -]stop)",
)
# LightGBM and XGBoost, and then CatBoost.
_BEST_FOLLOWS = CuedRegex("best iteration", r"stopping[.,] best iteration(?: is)?:\s*$")
_LAST_ROUND = CuedRegex(
    "bestiteration = |remaining: 0us", r"^bestIteration = \d|\tremaining: 0us\s*$"
)
# The same words name a setting, or head a tally of the epochs without progress.
_NO_STOP = re.compile(
    r"\b(?:if|will|would|is on|enabled|callbacks)\b|[若如则将]|不触发"
    r"|\b(?:no|not|without|with|us(?:e|ing)) early|[(=][\"']|\b(?:for|at) (\d+)/(?!\1\b)\d"
    r"|earlystopping: (?!.*stop)",
    re.IGNORECASE,
)
# How torchvision's reference scripts end, and with them DETR, DeiT, MAE and Swin.
_TOTAL_TIME = CuedRegex(
    "training time", rf"{AFTER_PREFIX}Training time (?:\d+ days?, )?\d+:\d\d:\d\d\s*$"
)
_LIMIT = r"max(?:imum)?[ _](?:number of )?(?:train(?:ing)?[ _])?(?:steps|iter(?:ation)?s|epochs)"
_JOB = (
    r"(?:job|task|run|experiment|script|program|pipeline|fit|sft|[dp]po|grpo"
    r"|(?:[a-z]+ )?(?:sweep|tuning))s?"
)
# Scripts also print these after one epoch or one file, or in a `finally`.
_SIGNS_OFF = CuedRegex(
    "done|finish|complete|time|took|final|end|reached|achieved|trained|完成|结束|耗时|用时|总时",
    rf"{AT_START}(?:(?:all )?(?:{_JOB} (?:is |has )?|全部|实验)?"
    r"(?:done(?: solving)?|finish(?:ed)?|completed?|完成|the end)(?: (?:all (?:\d+ )?|\d+ )epochs)?"
    r"(?: successfully)?(?:\W*$|\W{1,4}(?:best|total|final|result|model|saved)"
    r"|[.!,] +(?!now|start|\w+ing\b|.*\b(?:next|continu|proceed))[a-z]"
    r"| (?:in |\()\d[\d.:hms ]*(?:sec|min)?\w*\W*$)"
    r"|(?!no )(?:\w+ ){1,4}(?:(?:was|has been) trained\W*$|trained successfully)"
    r"|all done\W|target (?:loss|acc\w*) .{0,24}(?:reached|achieved)"
    rf"|(?:{_JOB} )?(?:done|finished|completed|end(?:ed)?)(?: at| on|:)"
    r" [\w /-]{0,24}\d:\d\d|loss for final step"
    r"|(?:total|overall) (?:train(?:ing)?|run(?:ning)?|elapsed|execution)?[ _]?time\b.{0,24}\d"
    r"|training time: ?\d+:\d\d:\d\d"
    r"|training took \d|(?:sav(?:ed|ing) (?:the )?final (?:model|checkpoint)"
    r"|final (?:model|checkpoint) saved)\b"
    r"|sav(?:ed|ing) .{0,160}[_/]final\.(?:pth?|ckpt|h5|keras|weights|safetensors|bin)\s*$"
    rf"|(?:reached (?:the )?{_LIMIT}|{_LIMIT} reached)(?:\W+(?:exiting|stopping))?\W*$"
    r"|(?:本次|[^\W\da-z轮本该]{0,8})训练(?:[与和及]?(?:测试|评估|验证)|任务|流程|过程|实验"
    r"|顺利|圆满|成功|正常|全部|已)*(?:完成|结束)(?:\W*$| ?[(（,，!！])"
    r"|(?:训练)?总(?:[耗用]时|时[长间]))",
)
_TOOK = CuedRegex(
    "training time|training duration|time taken",
    rf"{AFTER_PREFIX}(?:Training (?:time|duration)|Time taken (?:for training|to train))"
    r" ?[:=] {0,4}\d",
)
# Any sentence in which training is over, whatever else it says.
_OVER = r"(?:completed?|finished|done|ended|concluded)"
_SAYS_OVER = CuedRegex(
    "complete|finished|done|ended|concluded",
    rf"(?<![\w/-])(?:{_TRAIN})(?: [^ :=|]+){{0,8}}? {_OVER}\b(?! ?[:=] ?(?:\d|false))"
    rf"|\b{_OVER}(?: [^ :=|]+){{0,4}}? (?:{_TRAIN})(?![\w/.-]\w)\b",
)
_NOT_YET = re.compile(
    r"\b(?:not|will|when|once|until|if|before|start\w*|begin\w*|for training|ready|epoch(?:_\w+)?"
    r"|steps?|batch\w*|iter\w*|data\w*|sets?|samples|round|stage|phase|fold|trial|client|local"
    r"|task (?:\d+|\w)|shard|chunk|layer|cycle"
    r"|set-?up|config\w*|init\w*|prep\w*|load\w*|warm\w*|build\w*|creat\w*|tokeniz\w*|cach\w*|compil\w*)\b"
    r"|[%?]|\([\"']",
    re.IGNORECASE,
)
# Between "training" and "done", or right after them, these are what is done.
_CHORE = re.compile(
    r"\b(?:saving|writing|comput|calculat|upload|sync|plot|checkpoint|state\b|split\b)",
    re.IGNORECASE,
)
_OF_OTHER_WORK = re.compile(
    r"epoch:? ?\[?\d|\b(?:test|val|eval|load|infer)|fold|total time.*s ?/ ?it\)|\bsaving.{0,80}- ",
    re.IGNORECASE,
)
_EXITED_WELL = CuedRegex(IDE_EXIT_CUES, rf"{IDE_EXIT}(\d+)\s*$")
_ENDS = (_ALL_EPOCHS_DONE, _TOTAL_TIME, _BEST_FOLLOWS, _LAST_ROUND)
PATTERNS = (_FINISHED, _SIGNS_OFF, _TOOK, _SAYS_OVER, _EXITED_WELL, _STOPS, *_ENDS)


@dataclass(slots=True)
class Finish:
    is_stated: bool = False
    is_sign_off: bool = False  # A finish, but only where training could be over.
    is_in_own_words: bool = False  # It is stated as a loop may also do after each epoch.
    may_be_of_epoch: bool = False  # Its words are as often printed after each epoch.
    is_early_stop: bool = False
    ends_fit: bool = False  # Of one model, of which a job may fit several.
    is_timing: bool = False  # It says no more than how long it took.
    recalls_step: bool = False  # The next line repeats an earlier one.


def read_finish(text: str) -> Finish:
    matched = {pattern: match for pattern in PATTERNS if (match := pattern.search(text))}
    found = Finish(is_timing=_TOTAL_TIME in matched, recalls_step=_BEST_FOLLOWS in matched)
    is_stated = _FINISHED in matched and not _is_of_one_part(text)
    found.is_sign_off = _SIGNS_OFF in matched and not _is_of_other_work(text)
    if is_stated and _NAMES_EPOCH.search(text) and not _RESULT.search(text):
        is_stated, found.is_sign_off = False, True
    found.is_early_stop = _STOPS in matched and not _NO_STOP.search(text)
    found.may_be_of_epoch = is_stated and "finish train" in text.lower()
    found.is_in_own_words = is_stated and not found.is_early_stop
    found.is_stated = is_stated or found.is_early_stop or any(end in matched for end in _ENDS)
    found.is_sign_off |= _EXITED_WELL in matched and int(matched[_EXITED_WELL][1]) == 0
    is_over = _SAYS_OVER in matched and _says_training_is_over(matched[_SAYS_OVER])
    found.is_sign_off |= is_over and "ing" in matched[_SAYS_OVER][0].lower()
    is_hinted = is_over or (_TOOK in matched and not _OF_OTHER_WORK.search(text))
    if is_hinted and not (found.is_sign_off or found.is_stated):
        found.is_sign_off = found.may_be_of_epoch = True
    found.ends_fit = found.is_early_stop or found.recalls_step or _LAST_ROUND in matched
    return found


def _says_training_is_over(match: re.Match[str]) -> bool:
    """What follows its clause may be any results."""
    text = match.string
    clause = re.split(r"[,.!;(]|- | (?:and|with|after|in|at|on) ", text[match.end() :])[0]
    is_chore = _CHORE.search(match[0] + clause) and " and " not in match[0]
    return not (is_chore or _is_of_one_part(text) or _NOT_YET.search(text[: match.end()] + clause))


def _is_of_other_work(text: str) -> bool:
    """The results that follow a sign-off may be a validation's."""
    return bool(_OF_OTHER_WORK.search(re.split(r"(?i)\b(?:best|final (?=val|test))", text)[0]))


def _is_of_one_part(text: str) -> bool:
    part = _PART.search(text)
    if part and int(part[1]) < int(part[2]) and not _RESULT.search(text, 0, part.start()):
        return True
    return bool(_OF_ONE_PART.search(text))
