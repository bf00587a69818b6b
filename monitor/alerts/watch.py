"""One stream's blocks, drop test and baseline, kept in step."""

from msgspec import Struct, field

from monitor.alerts.baseline import Baseline, Policy
from monitor.alerts.blocks import Block, OpenBlock
from monitor.alerts.drop import AlertState, DropTest


class Watch(Struct):
    block: OpenBlock = field(default_factory=OpenBlock)
    test: DropTest = field(default_factory=DropTest)
    baseline: Baseline = field(default_factory=Baseline)

    def observe(self, block: Block, policy: Policy, borrowed: Baseline | None = None) -> bool:
        """Weigh a block, and say whether the alert's state changed.

        A version borrows its model's baseline, so that a bad release cannot become its own.
        """
        before = self.test.state
        baseline = self.baseline if borrowed is None else borrowed
        self.test.observe(block, baseline.reference(policy), policy.tolerance)
        if borrowed is None and policy.given is None:
            if self.test.state is not AlertState.FIRING:
                baseline.learn(block, self.test.dispersion.value, policy)
            elif before is not AlertState.FIRING:
                baseline.shut_out_drop(policy)
        return self.test.state is not before
