-- Runs once, when the volume is new. Duely and Temporal cannot read each other's data.
\getenv ledger_password LEDGER_PASSWORD
\getenv temporal_password TEMPORAL_DB_PASSWORD

CREATE ROLE duely LOGIN PASSWORD :'ledger_password';
CREATE ROLE temporal LOGIN PASSWORD :'temporal_password';

CREATE DATABASE duely OWNER duely;
CREATE DATABASE temporal OWNER temporal;
CREATE DATABASE temporal_visibility OWNER temporal;
REVOKE CONNECT ON DATABASE duely, temporal, temporal_visibility FROM PUBLIC;
