"""The English that grading knows. Clustering has its own, so that their errors are independent."""


def _each(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _names(text: str) -> frozenset[str]:
    return frozenset(" ".join(name.split()) for name in text.split(","))


ARTICLES = _each("a an the")
COPULAS = _each("is are was were")
VERBS = COPULAS | _each(
    "am be been being has have had do does did will shall can could may might must should would"
)
PRONOUNS = _each("i you he she it we they this that these those there here them him one")
PREPOSITIONS = _each(
    "about above across against along among around at behind beside between by for from in inside "
    "into near next of on onto outside over through to under with"
)
WH = _each("how what when where which who whom whose why")
DENIALS = _each("neither never no nobody none nor not nothing without")
# They may stand anywhere in an answer, and add nothing to it.
EMPTY = (ARTICLES | VERBS | PRONOUNS | WH) | _each(
    "actually also answer any appear appears as called clearly definitely depict depicted depicts "
    "her his image indeed its just like likely look looks my of only photo photograph picture "
    "please present probably really 's scene see seem seems seen show showing shown shows some "
    "their think to video visible"
)
COLOURS = _each(
    "beige black blue bronze brown cream cyan gold green grey magenta maroon orange pink purple "
    "red silver tan teal turquoise violet white yellow"
)
OPPOSITE_SIDES = (_each("left middle right"), _each("top bottom"))
SAME_WORD = dict(
    pair.split("=")
    for pair in """
    below=under beneath=under underneath=under center=middle centre=middle color=colour
    colors=colours colored=coloured coloured=colour gray=grey golden=gold wooden=wood &=and
    """.split()
)
# What "more" of one is "less" of: "the man is shorter than the woman" says who is taller.
COMPARATIVES = [
    (_each(more), _each(less))
    for more, less in (
        ("bigger larger greater", "smaller"),
        ("taller longer", "shorter"),
        ("higher", "lower"),
        ("older", "younger newer"),
        ("heavier darker", "lighter brighter"),
        ("faster", "slower"),
        ("closer nearer", "farther further"),
        ("wider", "narrower"),
        ("hotter warmer", "colder cooler"),
        ("more", "less fewer"),
    )
]
# After a name they say what sort of thing it is: "Paris city", "left side".
SORTS = _each(
    "area brand breed city colour dollar field flag game hand language logo match material number "
    "pattern season shape side slice style time type weather"
)
# Before a noun they make it something else.
IMITATIONS = _each("artificial fake rocking rubber sea stuffed teddy toy")
PLACE_PREFIXES = _each("new north south east west northern southern eastern western")
# Names that do not mean their last word.
COMPOUNDS = _names(
    """
    hot dog, corn dog, chili dog, prairie dog, guinea pig, mountain lion, red panda, koala bear,
    gummy bear, flying fox, killer whale, hobby horse, saw horse, pommel horse, piggy bank,
    jelly fish, star fish, silver fish, dragon fly, butter fly, fire fly, lady bird, spider man,
    snow man, gingerbread man, bat man, ice cream,
    shaving cream, sun cream, peanut butter, cotton candy, sweet potato, couch potato, egg plant,
    power plant, pine apple, grape fruit, root beer, ginger ale, coconut milk, soy milk, pop corn,
    cheese cake, pan cake, table tennis, water polo, traffic light,
    paper towel, toilet paper, sand paper, wall paper, air plane, light house, green house,
    white house, family tree, shoe tree, rain bow, cross bow, ear ring, boxing ring, key board,
    cutting board, surf board, skate board, snow board, ferris wheel, hard drive, hot tub,
    french horn, sun flower, arm band, rubber band
    """
)
COUNTRIES = _names(
    """
    afghanistan, albania, algeria, america, argentina, armenia, australia, austria, bangladesh,
    belarus, belgium, bolivia, brazil, bulgaria, cambodia, canada, chile, china, colombia,
    costa rica, croatia, cuba, cyprus, czech republic, czechia, denmark, ecuador, egypt, estonia,
    ethiopia, finland, france, germany, ghana, greece, hungary, iceland, india, indonesia, iran,
    iraq, ireland, israel, italy, jamaica, japan, jordan, kazakhstan, kenya, korea, latvia,
    lebanon, lithuania, luxembourg, malaysia, malta, mexico, mongolia, morocco, myanmar, nepal,
    netherlands, new zealand, nigeria, norway, pakistan, panama, peru, philippines, poland,
    portugal, qatar, romania, russia, saudi arabia, serbia, singapore, slovakia, slovenia,
    south africa, south korea, spain, sri lanka, sweden, switzerland, syria, taiwan, tanzania,
    thailand, tunisia, turkey, uae, uganda, uk, ukraine, united arab emirates, united kingdom,
    united states, united states of america, uruguay, us, usa, venezuela, vietnam, zimbabwe
    """
)
REGIONS = _names(
    """
    alabama, alaska, arizona, arkansas, california, colorado, connecticut, dc, delaware, florida,
    georgia, hawaii, idaho, illinois, indiana, iowa, kansas, kentucky, louisiana, maine, maryland,
    massachusetts, michigan, minnesota, mississippi, missouri, montana, nebraska, nevada,
    new hampshire, new jersey, new mexico, new york, north carolina, north dakota, ny, ohio,
    oklahoma, oregon, pennsylvania, rhode island, south carolina, south dakota, tennessee, texas,
    utah, vermont, virginia, washington, west virginia, wisconsin, wyoming, alberta,
    british columbia, ontario, quebec, england, scotland, wales, new south wales, queensland
    """
)
# Each unit's spellings, by the first. Plurals in -s are not listed.
UNITS = {
    spelling: spellings.split()[0]
    for spellings in """
    mm millimetre millimeter, cm centimetre centimeter, m metre meter, km kilometre kilometer,
    nm nanometre nanometer, inch inches, ft foot feet, yd yard, mi mile, mg milligram, g gram,
    kg kilogram kilo, lb pound £, oz ounce, ton tonne, ml millilitre milliliter, l litre liter,
    gal gallon, ms millisecond, s sec second, min minute, h hr hour, day, week, month, yr year,
    mph, kph, % percent, ° degree deg, °c celsius, °f fahrenheit, rad radian, kelvin,
    $ dollar usd buck, € euro eur, ¥ yen yuan, ₹ rupee, ¢ cent, kb kilobyte, mb megabyte,
    gb gigabyte, tb terabyte, hz hertz, khz, mhz, ghz, w watt, kw kilowatt, kwh, v volt, amp ampere,
    ohm ω, n newton, j joule, kj, cal calorie kcal, pa pascal, kpa, mol mole, am, pm, bc bce, ad ce
    """.split(",")
    for spelling in spellings.split()
}
