"""Run the evaluations that docs/results.md reports. Each resumes where it was stopped."""

from pathlib import Path

from app.commands.cli import main as decodelens
from decodelens.lineups import SMOL_500M
from experiments.arguments import data_parser

TUNED = ["vcd preset=tuned", "ated preset=tuned", "camd preset=tuned"]
ABLATIONS = ["ated alpha=0", "ated weighting=uniform"]
BASELINES = (
    "beam,icd,sid,ed,cgd,opera,farsight,best_of_n,adaptive_consistency,threshold,"
    "beta_bernoulli,expected_improvement"
)


def commands(data: Path) -> dict[str, list[str]]:
    def chair(split: str) -> list[str]:
        labels = [str(data / f"coco/{kind}_{split}2017.json") for kind in ("instances", "captions")]
        synonyms = str(data / "chair/synonyms.txt")
        return ["chair", labels[0], "--captions", labels[1], "--synonyms", synonyms, *photos]

    def run(methods: str, *variants: str) -> list[str]:
        return ["--methods", methods, *(f"--variant={variant}" for variant in variants)]

    photos = ["--media", str(data / "coco/images")]
    pope = ["pope", str(data / "pope/adversarial_style_val.jsonl"), *photos]
    vqa = ["vqa", str(data / "vqa/mmvet_short.jsonl")]
    main = "vcd,ated,self_consistency,camd"
    candidates = [
        "vcd alpha=0.5 beta=0.5",
        "ated alpha=0.5 weighting=inverse_entropy",
        "ated alpha=0.25 weighting=uniform",
    ]
    budgets = [f"camd max_total_tokens={tokens}" for tokens in (16, 32, 64)]
    return {
        "train-captions": [*chair("train"), "--limit", "24", *run("vcd,ated", *candidates)],
        "yes-no": [*pope, *run(f"sample,{main}", *TUNED, *ABLATIONS)],
        "captions": [*chair("val"), *run(main, *TUNED)],
        "vqa": [*vqa, *run(main, *TUNED, *budgets)],
        "baselines": [*pope, "--limit", "60", "--models", SMOL_500M, *run(BASELINES)],
    }


def main() -> int:
    parser = data_parser(__doc__)
    parser.add_argument("names", nargs="*", help="default: all")
    args = parser.parse_args()
    known = commands(args.data)
    for name in args.names or known:
        places = ["--out", str(args.work / f"{name}.jsonl"), "--cache", str(args.work / "features")]
        if status := decodelens(["eval", *known[name], *places, "--detail", "low"]):
            return status
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
