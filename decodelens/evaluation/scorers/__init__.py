"""One scorer for each kind of evaluation."""

from decodelens.evaluation.scorers import chair, mme, pope, vqa

SCORERS = {
    "pope": pope.SCORER,
    "chair": chair.SCORER,
    "mme": mme.SCORER,
    "vqa": vqa.SCORER,
    "unlabelled": vqa.UNLABELLED,
}
