"""The summary's account of one well's joint fit."""

from scdemultiplex.calling.wells import WellFit
from scdemultiplex.core.misfit import Misfit
from scdemultiplex.core.pool import NEGATIVE, Pool
from scdemultiplex.core.result import CrossTalk, JointSummary
from scdemultiplex.models.decision import probability_right


def describe_fit(pool: Pool, fit: WellFit) -> JointSummary:
    joint, names = fit.joint, [pool.tags[column] for column in fit.well.columns]
    cross_talk = [
        CrossTalk(
            tag=names[spill.source],
            carries=names[spill.target],
            ratio=round(spill.ratio, 4),
            strength=None if spill.strength is None else round(spill.strength, 4),
        )
        for spill in joint.spills
    ]
    right = probability_right(fit.posterior, fit.well.samples, fit.calls)
    return JointSummary(
        converged=joint.converged,
        iterations=joint.rounds,
        objective=None if joint.objective is None else round(joint.objective, 4),
        starts=[round(reached, 4) for reached in joint.starts],
        negatives=int((fit.free_calls == NEGATIVE).sum()),
        cross_talk=sorted(cross_talk, key=lambda talk: -(talk["strength"] or talk["ratio"])),
        paired_tags=[[names[tag] for tag in tags] for tags in joint.paired],
        misfits=[
            Misfit(
                kind=each.kind,
                samples=list(dict.fromkeys(pool.labels[fit.well.pool_labels[i]].sample for i in each.labels)),
                tags=[names[tag] for tag in each.tags],
                share=round(float(each.share), 4),
                lowest_purity=min(
                    (
                        round(float(right[fit.calls == i].mean()), 4)
                        for i in each.labels
                        if (fit.calls == i).any()
                    ),
                    default=1.0,
                ),
            )
            for each in joint.departures
        ],
    )
