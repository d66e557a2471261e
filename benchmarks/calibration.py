"""`mrc calibrate` on half of SQuAD 2.0 dev's articles, scored on the other half."""

import tempfile
from pathlib import Path

from common import MODEL, load_articles, load_test_articles, run_predict, write_records

import mrc_cli


def main() -> None:
    calibration_records = [
        record for article in load_articles("squad2:dev")[::2] for record in article
    ]
    test_records = [record for article in load_test_articles("squad2:dev") for record in article]
    with tempfile.TemporaryDirectory() as temporary_directory:
        labelled = write_records(calibration_records, Path(temporary_directory, "labelled.jsonl"))
        run = mrc_cli.calibrate(MODEL, labelled, out=Path(temporary_directory, "run"))
        questions = write_records(test_records, Path(temporary_directory, "questions.jsonl"))
        print(
            f"{MODEL}, fitted on {len(calibration_records):,} questions "
            f"and scored on {len(test_records):,}"
        )
        print(f"threshold {run.manifest.threshold:.2f}, {run.manifest.calibration}\n")
        print(f"| | EM | F1 | ECE | Brier | constant-baseline Brier |\n{'| --- ' * 6}|")
        for name, model in (("uncalibrated", MODEL), ("calibrated", str(run.path))):
            (scores,) = mrc_cli.evaluate(run_predict(questions, model=model)[0])
            accuracy = scores["em"] / 100
            print(
                f"| {name} | {scores['em']:.2f} | {scores['f1']:.2f} | {scores['ece']:.3f} "
                f"| {scores['brier']:.3f} | {accuracy * (1 - accuracy):.3f} |"
            )


if __name__ == "__main__":
    main()
