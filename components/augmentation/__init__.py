"""Worn copies of healthy logs."""
