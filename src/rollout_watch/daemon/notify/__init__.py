"""Tells webhooks and chats about rollouts. A URL is a secret: no log, error or metric shows any of it."""
