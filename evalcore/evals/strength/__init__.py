"""The strength of a golden set: the share of wrong answers that its checks catch.

This is mutation testing. Each case's good response is given one fault at a time, such as a changed
number or a missing call, and the case's checks should fail every faulty response. They should also
pass harmless rewordings. A check that fails the good response gets no credit.
"""
