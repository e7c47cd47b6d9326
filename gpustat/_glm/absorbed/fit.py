"""The `GLMFit` of a model with absorbed effects."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, Self, cast

import numpy as np

from gpustat import _core
from gpustat._glm import clusters, fit_plots, intervals, row_results
from gpustat._glm.absorbed import estimation, sandwich
from gpustat._glm.absorbed.effects import Effects
from gpustat._glm.absorbed.groups import Groups
from gpustat._glm.fit import GLMFit
from gpustat._glm.fit_options import FitOptions
from gpustat._glm.hypotheses import LeadingRows
from gpustat._glm.packed import PackedModel
from gpustat._glm.predictor import PredictionData, Predictor
from gpustat._glm.refits import Refitter
from gpustat._glm.result import LocalTrainingData
from gpustat._glm.types import FloatArray, RowResult
from gpustat._report.summary import format_number

if TYPE_CHECKING:
    import pandas as pd

    from gpustat._glm.marginal.options import Options
    from gpustat._glm.marginal.source import Source

_MAX_LEADING_ROWS = 600  # lr_test makes dummies for these rows' levels


class AbsorbingModel(LocalTrainingData, Protocol):
    """What this module asks of a `GLM` that has absorbed effects."""

    _absorbed: Groups | None

    def _packed(self) -> PackedModel: ...

    def _read_clusters(self, groups: object) -> tuple[Any, int]: ...


def _lacks(subject: str) -> ValueError:
    return ValueError(
        f"a fit with absorbed effects has no {subject}; for that, put the factors among the terms, "
        "as in C(firm)"
    )


class AbsorbedFit(GLMFit):
    """A `GLMFit` with absorbed effects. They act as an offset in all that `GLMFit` computes."""

    _kind = "glm_absorbed_fit"
    _effects: Effects
    _recipe: sandwich.Recipe | None = None  # a saved file has none

    @classmethod
    def _of(
        cls, model: AbsorbingModel, options: FitOptions, groups: object, tol: float, max_iter: int
    ) -> Self:
        """Fit a model. The arguments are those of ``GLM.fit``."""
        estimation.check_options(options)
        packed, absorbed = model._packed(), model._absorbed
        assert absorbed is not None
        columns = [] if groups is None else clusters.split_ways(groups, model.nobs)
        ways = [sandwich.read_way(absorbed, column, model._read_clusters) for column in columns]
        result, effects, recipe = estimation.fit(packed, absorbed, options, ways, tol, max_iter)
        fit = cls(packed.predictor, packed.device_spec, options, result, model)
        fit._effects, fit._recipe = effects, recipe
        return fit

    @property
    def absorbed(self) -> dict[str, pd.Series[float]]:
        """As in `GLMFit`."""
        return self._effects.as_series()

    @property
    def rsquared_within(self) -> float:
        """As in `GLMFit`."""
        total = self._effects.within_deviance
        return 1 - self.deviance / total if total > 0 else np.nan

    def _marginal_source(self, options: Options) -> Source:
        from gpustat._glm.absorbed.marginal import AbsorbedSource

        return AbsorbedSource(self, options, self._fitted, self._effects, self._recipe)

    def _groups(self, purpose: str) -> Groups:
        groups = cast(AbsorbingModel, self._require_local_model(purpose))._absorbed
        assert groups is not None
        return groups

    def _training_offset(self, purpose: str) -> FloatArray:
        """Give the model's offset plus each row's effects."""
        effects = self._effects.of_training(self._groups(purpose))
        offset = self._require_model(purpose)._core.row_data("offset")
        return effects if offset is None else effects + offset

    def _refitter(self, purpose: str) -> Refitter:
        groups, core = self._groups(purpose), self._require_model(purpose)._core
        solve = partial(_core.fit_absorbed, core, groups.codes, groups.code_counts)
        return Refitter(self._fitted, core, solve)

    def _row_result(self, name: str, attribute: str) -> RowResult:
        self._check_numeric_y(name, attribute)
        if name == "leverage":
            raise _lacks("leverage, and so no cooks_distance")
        model, offset = self._require_local_model(attribute), self._training_offset(attribute)
        values = row_results.compute(self._fitted, model._core, self._hat, name, offset)
        return self._predictor.label_rows(model._rows, values, "mean")

    @property
    def pearson_chi2(self) -> float:
        """As in `GLMFit`."""
        self._check_numeric_y("pearson", "pearson_chi2")
        return self._effects.pearson

    def _rows_to_predict(
        self,
        new: object,
        needed: Sequence[str],
        row_arguments: Mapping[str, object],
        new_levels: str,
        interval_kind: str | None,
    ) -> PredictionData:
        if interval_kind:
            raise _lacks("interval for a prediction, as the effects have no standard errors")
        data = self._prediction_data(new, needed, new_levels, **row_arguments)
        if new is None:
            return data.plus_offset(self._effects.of_training(self._groups("predict")))
        assert data.columns is not None
        effects = self._effects.of_new(data.columns, data.rows.index, new_levels)
        intervals.warn_if_inestimable(self._fitted, data, effects.null_totals)
        return data.plus_offset(effects.totals)

    def _effect_columns(self, options: Mapping[str, Any]) -> Sequence[str]:
        return self._effects.design.columns

    def _leading_rows(self, max_count: int) -> LeadingRows | None:
        if self._model is None:
            return None
        model, count = self._require_local_model("lr_test"), min(max_count, _MAX_LEADING_ROWS)
        offset = self._training_offset("lr_test")
        rows = row_results.leading_rows(self._fitted, model, self._hat, count, offset)
        has_weight = model._rows_with_weight()[:count]
        levels = (codes[:count][has_weight] for codes in self._groups("lr_test").codes)
        dummies = tuple(codes == code for codes in levels for code in np.unique(codes))
        x = rows.x.dense_part()
        names = (*rows.x.names, *[""] * len(dummies))
        return rows._replace(x=replace(rows.x, data=(*x.T, *dummies), names=names, picks=None))

    def _summary_facts(self) -> dict[str, str]:
        counts = self._effects.level_counts()
        facts = {
            f"Absorbed {name}": f"{count:,} level" + "s" * (count != 1)
            for name, count in counts.items()
        }
        if self._predictor.family.is_least_squares:
            total = self.null_deviance
            facts["R-squared"] = format_number(1 - self.deviance / total if total else np.nan, 4)
            facts["Within R-squared"] = format_number(self.rsquared_within, 4)
        return facts

    def _summary_notes(self) -> list[str]:
        effects, notes = self._effects, []
        if effects.set_aside_count:
            notes.append(
                f"Rows set aside, in groups with no finite effect: {effects.set_aside_count:,}."
            )
        if effects.singleton_count:
            uncounted = ", which CRV1 does not count" * (self.cov_type == "CRV1")
            notes.append(f"Singleton rows{uncounted}: {effects.singleton_count:,}.")
        if len(effects.factors) > 1 and effects.component_count > 1:
            notes.append(
                f"The absorbed levels form {effects.component_count:,} connected components, and "
                "effects can be compared only within one."
            )
        if self._predictor.family.has_cutpoints:
            notes.append(
                "The first cutpoint is fixed at 0, as the absorbed effects take its place."
            )
        return notes

    def _plot_data(self) -> fit_plots.PlotData:
        model, family = self._require_local_model("plot"), self._predictor.family
        names = [name for name in fit_plots.needed_results(family) if name != "leverage"]
        offset = self._training_offset("plot")
        data = row_results.plot_data(self._fitted, model, self._hat, offset, names)
        effects = self._effects.of_training(self._groups("plot"))
        return data | {"effects": effects[model._rows_with_weight()]}

    def _content(self) -> dict[str, Any]:
        return super()._content() | {"absorbed": self._effects.flatten()}

    @classmethod
    def _restore(
        cls, content: dict[str, Any], predictor: Predictor, trust: bool, scope: Mapping[str, Any]
    ) -> Self:
        """Make a fit, with no model, from all of a saved file's content."""
        if predictor.design is None or predictor.family.has_class_predictors:
            raise ValueError("this model cannot have absorbed effects")
        fit = cls._from_content(content["result"], predictor, content["device"])
        fit._effects = Effects.restore(content["result"]["absorbed"], trust, scope)
        return fit

    def _size_text(self) -> str:
        count = sum(self._effects.level_counts().values())
        return f"{super()._size_text()} and {count} absorbed effects"
