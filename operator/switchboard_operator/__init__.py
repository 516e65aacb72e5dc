"""Consent: who may be on a call, and which lines may reach whom.

- A ring is placed in `calls/rings.py`, and admitted in `calls/admission.py`.
- A line is said in `lines/talk.py`, and held or delivered in `lines/gates.py`.
- An owner is asked in `prompts.py`, and their answer takes effect in `decisions.py`.

Parties that are elsewhere are reached through `calls.transports`, and features listen through `config/features.py`.
"""
