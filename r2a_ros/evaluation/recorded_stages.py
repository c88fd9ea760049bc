"""Rebuilds the pipeline's stages as a recording says that they ran, or with another model or policy."""

import contextlib
from pathlib import Path

from r2a_ros.config import share_path
from r2a_ros.errors import ModelError
from r2a_ros.messages import Match, PathQuery, Query, Source
from r2a_ros.method.components import Components
from r2a_ros.parameters import CorrectionSettings, PolicySettings, select
from r2a_ros.pipeline.correction import CorrectionStage
from r2a_ros.pipeline.policy import PolicyStage
from r2a_ros.pipeline.start import StartStage
from r2a_ros.policies.policy import Policy
from r2a_ros.recording.bag import Bag
from r2a_ros.recording.configuration import StageReport


class RecordedStages:
    """Call `restore` as each episode starts. There is a policy stage only for a given policy."""

    start: StartStage
    policy: PolicyStage | None
    correction: CorrectionStage | None

    def __init__(self, bag: Bag, model: str | Path | None, policy: Policy | None) -> None:
        self._bag, self._policy, self._configuration = bag, policy, bag.configuration()
        self._robot = self._configuration.rig.driven_robot
        self._given = Components.load(model, self._robot) if model else None
        if self._given and self._given.fps != self._configuration.fps:
            raise ModelError(f"The run's history is at {self._configuration.fps:g} Hz. Use a model of that rate.")
        self._loaded: dict[str, Components] = {}
        self._reports: dict[Source, StageReport] = {}
        self._matches: dict[str, Match] = {}

    def restore(self, time_s: float) -> None:
        """Takes on the models and settings that were in force at this time of the bag. Raises ModelError."""
        reports = {source: self._bag.report(source, time_s) for source in Source}
        if reports == self._reports:
            return
        self._reports, self._matches, self.policy, self.correction = reports, {}, None, None
        self.start = StartStage(self._robot, self._components(reports[Source.RECTIFIER]))
        if self._policy:
            report = reports[Source.POLICY]
            settings = select(PolicySettings, report.settings)
            self.policy = PolicyStage(
                self._robot, self._components(report), self._policy, settings, watch_cameras=False
            )
        report = reports[Source.RETRIEVER]
        if components := self._components(report):
            bounded = report.bounded or self._given is not None
            self.correction = CorrectionStage(components, select(CorrectionSettings, report.settings), bounded)

    def match(self, query: Query | PathQuery) -> Match | None:
        """The instruction's match, worked out anew, since the model may be another."""
        if self.correction and query.instruction and query.instruction not in self._matches:
            self._matches[query.instruction] = self.correction.corrector.components.matcher.match(query.instruction)
        return self._matches.get(query.instruction)

    def _components(self, report: StageReport) -> Components | None:
        if self._given or not report.model_hash:
            return self._given
        if report.model_hash not in self._loaded:
            self._loaded[report.model_hash] = self._load(report)
        return self._loaded[report.model_hash]

    def _load(self, report: StageReport) -> Components:
        """Looks where the stage had it, then as the bridge named it, in case bag and model have moved together."""
        named = str(self._configuration.parameters["model"]) or share_path("models", "aloha_sim")
        if report.model:
            with contextlib.suppress(ModelError):
                return Components.load(report.model, self._robot, report.model_hash)
        try:
            return Components.load(named, self._robot, report.model_hash)
        except ModelError as error:
            raise ModelError(
                f"The run used model {report.model_hash[:12]}, which is no longer at {report.model or named}. Put its "
                f"folder back there, or give a folder with --model to replay with that folder's current model. {error}"
            ) from error
