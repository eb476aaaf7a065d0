import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

from chaos.findings import Finding

FINDINGS_SHOWN = 20


@dataclass(frozen=True)
class Result:
    sagas: Counter[str]
    faults: Counter[str]
    findings: list[Finding]
    lacking: list[str]  # the minimums that were not met
    details: dict[str, Any]

    @property
    def passed(self) -> bool:
        return not self.findings and not self.lacking

    def figures(self) -> dict[str, Any]:
        unfinished = sum(finding.unfinished for finding in self.findings)
        return {
            "sagas": self.sagas.total(),
            "faults": self.faults.total(),
            "violations": len(self.findings) - unfinished,
            "unfinished": unfinished,
            "findings_by_kind": Counter(finding.kind for finding in self.findings),
            "minimums_not_met": self.lacking,
            "sagas_by_name": self.sagas,
            "faults_by_kind": dict(sorted(self.faults.items())),
            **self.details,
        }

    def lines(self, *, as_json: bool) -> list[str]:
        lines = [str(finding) for finding in self.findings[:FINDINGS_SHOWN]]
        if (more := len(self.findings) - FINDINGS_SHOWN) > 0:
            lines.append(f"and {more} more in findings.txt")
        if as_json:
            return [*lines, json.dumps(self.figures())]
        for name, value in self.figures().items():
            if isinstance(value, dict):
                value = [f"{key} {count:,}" for key, count in value.items()]
            if value != []:
                text = ", ".join(value) if isinstance(value, list) else value
                lines.append(f"{name.replace('_', ' ').capitalize()}: {text}")
        return [*lines, "Passed." if self.passed else "Failed."]
