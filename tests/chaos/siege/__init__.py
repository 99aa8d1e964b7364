"""Operations of every kind under fire: `MOORAGE_HOME=EMPTY_FOLDER python -m tests.chaos.siege kubernetes --seed 1`.

Many run at once, on a simulated clock, in worker processes that are killed. Messages, requests and replies are lost,
changes fail, and hosts die and come back. The verdict rests on the simulators' own record.
"""
