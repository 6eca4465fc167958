# A push replaces its branch's waiting build, or queues another if that has started. When a runner
# starts the build between the function's two writes, neither applies and the push is forgotten.
setup {
  CREATE TABLE build (branch text UNIQUE, revision int NOT NULL, started boolean NOT NULL DEFAULT false);
  INSERT INTO build VALUES ('main', 1);
  CREATE FUNCTION request_build(wanted text, latest int) RETURNS void LANGUAGE sql AS $$
    UPDATE build SET branch = NULL WHERE branch = wanted AND started;
    INSERT INTO build VALUES (wanted, latest)
    ON CONFLICT (branch) DO UPDATE SET revision = latest WHERE NOT build.started;
  $$;
}

session push
  step request { SELECT request_build('main', 2) }

session runner
  step start { UPDATE build SET started = true WHERE revision = 1 AND NOT started }

invariant latest_is_built { SELECT max(revision) = 2 FROM build }

expect sometimes latest_is_built breaks
