"""Hardening: teaching a victim to believe of an attacked frame what it believed of the clean one."""
