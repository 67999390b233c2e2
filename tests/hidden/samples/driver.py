"""A database driver, with psycopg's words for a lost connection."""


class OperationalError(Exception):
    pass


class Connection:
    closed = False

    def execute(self, *, server_stops=False):
        if self.closed:
            raise OperationalError("the connection is closed")
        if server_stops:
            self.closed = True
            raise OperationalError("terminating connection due to administrator command")
