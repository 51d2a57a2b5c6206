"""The English that the answer reader knows."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


YES = _words("yes yeah yep yup true correct indeed absolutely certainly definitely sure")
NO = _words("no nope false incorrect")
NEGATIONS = _words("no not never none neither nor without nothing nobody cannot")
AUXILIARIES = _words(
    "is are was were am do does did can could has have had will would should may might"
)
FILLER = AUXILIARIES | _words(
    "a an the it its this that these those there here they them their he she his her i we you "
    "be been being of in on at to for with by from as and s see seen shown show shows showing "
    "appear appears seem seems look looks like image picture photo photograph video scene "
    "answer visible present depicted depicts think believe probably likely clearly located "
    "side total which what made"
)
PREPOSITIONS = _words("in on at near beside behind under above of with to by next")

SMALL_NUMBERS = {
    word: value
    for value, word in enumerate(
        "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
        "fifteen sixteen seventeen eighteen nineteen".split()
    )
}
TENS = {
    word: 10 * value
    for value, word in enumerate("twenty thirty forty fifty sixty seventy eighty ninety".split(), 2)
}
SCALES = {"dozen": 12, "hundred": 100, "thousand": 1000, "million": 10**6, "billion": 10**9}

COLOURS = _words(
    "red orange yellow green blue purple violet pink brown black white grey silver gold beige "
    "tan turquoise teal cyan magenta maroon navy cream"
)
SIDES = _words("left right top bottom middle")
SPELLINGS = {
    "gray": "grey",
    "golden": "gold",
    "color": "colour",
    "colors": "colours",
    "colored": "coloured",
    "center": "middle",
    "centre": "middle",
    "upper": "top",
    "lower": "bottom",
    "beneath": "under",
    "below": "under",
    "underneath": "under",
}
IRREGULAR = {
    "men": "man",
    "women": "woman",
    "children": "child",
    "people": "person",
    "mice": "mouse",
    "feet": "foot",
    "teeth": "tooth",
    "geese": "goose",
    "knives": "knife",
    "calves": "calf",
    "shelves": "shelf",
    "leaves": "leaf",
    "buses": "bus",
    "busses": "bus",
    "oxen": "ox",
    "skis": "ski",
    "taxis": "taxi",
    "ties": "tie",
    "tvs": "tv",
    "pies": "pie",
    "cookies": "cookie",
    "movies": "movie",
    "canoes": "canoe",
    "shoes": "shoe",
}
# Two answers that pick different members of one group disagree.
EXCLUSIVE = [
    _words(group)
    for group in (
        "left right middle",
        "top bottom middle",
        "above under",
        "inside outside",
        "indoor outdoor",
        "front behind",
        "open closed",
        "day night",
        "up down",
        "before after",
        "full empty",
        "more fewer less",
        "larger smaller",
        "sitting standing lying",
        "man woman",
        "boy girl",
        "cat dog horse cow sheep",
    )
]
UNITS = _words("second minute hour day week month year inch foot metre meter mile cent dollar euro")
PLACES = _words("in on under behind above beside")
