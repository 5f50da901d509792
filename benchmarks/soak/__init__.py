"""The daemon under churn and faults: does its memory stay flat, and its view true?"""
