"""The false positive rate per image, on images that contain no faces."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from gluonface.core.faces import Faces


def summarize_false_faces(
    detections: Mapping[Path, Faces], images_by_directory: Mapping[Path, Collection[Path]], top_count: int
) -> dict[str, Any]:
    """Return the JSON report: total counts, counts per directory, and the `top_count` highest-scoring files.

    Images that are absent from `detections` were unreadable and are not counted.
    """
    flagged = [
        {"path": str(path), **max(faces.to_list(), key=lambda face: face["score"])}
        for path, faces in detections.items()
        if len(faces)
    ]
    flagged.sort(key=lambda entry: -entry["score"])
    return {
        **_count_flagged(list(detections.values())),
        "directories": {
            str(directory): _count_flagged([detections[path] for path in paths if path in detections])
            for directory, paths in images_by_directory.items()
        },
        "highest_scoring": [{key: entry[key] for key in ("path", "score", "box")} for entry in flagged[:top_count]],
    }


def format_false_faces(report: Mapping[str, Any]) -> str:
    """Format the result of `summarize_false_faces` as text."""
    lines = []
    for name, counts in [*report["directories"].items(), ("total", report)]:
        percentage = "n/a" if counts["fraction"] is None else f"{counts['fraction']:.1%}"
        lines.append(f"{percentage:>6}  {counts['flagged']:>6,} of {counts['images']:<7,} {name}")
    if report["highest_scoring"]:
        lines += ["", "Highest scores:"]
        lines += [f"{entry['score']:6.3f}  {entry['path']}" for entry in report["highest_scoring"]]
    return "\n".join(lines)


def _count_flagged(detections: Collection[Faces]) -> dict[str, Any]:
    flagged_count = sum(len(faces) > 0 for faces in detections)
    fraction = flagged_count / len(detections) if detections else None
    return {"images": len(detections), "flagged": flagged_count, "fraction": fraction}
