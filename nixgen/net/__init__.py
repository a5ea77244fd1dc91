"""Downloads, mirrors and logins."""
