"""Compiles the kernels into the cache, which each test process would otherwise do for itself."""

import knowtree
from knowtree.engine.warm_up import compile_kernels
from knowtree_belief.stream.warm_up import compile_stream
from tests.builders import EXAMPLE


def compile_every_kernel():
    compile_kernels()
    compile_stream()
    answers = knowtree.simulate(EXAMPLE, 30).answers
    knowtree.diagnose(knowtree.fit(EXAMPLE, answers, collaborative=True).model, answers)


if __name__ == "__main__":
    compile_every_kernel()
