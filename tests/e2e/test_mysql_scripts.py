"""Scripts as people write them for MariaDB and MySQL, and as their dump programs do."""

import pytest

from ledger import day, entry

ROUTINES = """
CREATE TRIGGER floor BEFORE INSERT ON t FOR EACH ROW
  IF NEW.n < 0 THEN SET NEW.n = IF(NEW.n = -1, 100, 200); END IF{end}
CREATE FUNCTION twice(begin int) RETURNS int DETERMINISTIC
BEGIN
  DECLARE end int DEFAULT 0;  # it's a name; so is begin
  SET end = CASE WHEN begin > 0 THEN begin * 2 END;
  RETURN end;
END{end}
CREATE PROCEDURE fill() MODIFIES SQL DATA
BEGIN
  DECLARE i int DEFAULT 0;
  DECLARE CONTINUE HANDLER FOR SQLSTATE '23000', NOT FOUND BEGIN END;
  rows_:LOOP
    SET i = i + 1;
    CASE i WHEN 3 THEN LEAVE rows_; ELSE INSERT INTO t VALUES (twice(i)); END CASE;
  END LOOP rows_;
  REPEAT SET i = i - 1; UNTIL i < 0 END REPEAT;
  INSERT INTO t VALUES (i), (2);
  INSERT INTO t VALUES (i);
END{end}
CREATE EVENT tidy ON SCHEDULE EVERY 1 DAY DISABLE DO BEGIN DELETE FROM t; DO 1; END{end}
"""


@pytest.fixture(params=["mysql", "mariadb"])
def warehouse(request, new_database):
    database = new_database(request.param)
    database.execute("CREATE TABLE t (n integer PRIMARY KEY)")
    return database


def loaded(project, warehouse, *steps):
    project.plan(warehouse, *steps)
    project.run("check")
    project.run("run", "--until", day(1))
    return warehouse.column("SELECT n FROM t ORDER BY n")


@pytest.mark.parametrize("delimiter", [";", "$$"])
def test_bodies_stay_whole(project, warehouse, delimiter):
    script = ROUTINES.format(end=delimiter)
    if delimiter != ";":
        script = f"DELIMITER {delimiter}\n{script}DELIMITER ;\nSELECT 1; SELECT 2"
    assert loaded(project, warehouse, entry("setup", name="code", sql=script, transaction=False),
                  entry("fact", name="fill", sql="CALL fill()", targets=["t"])) == [2, 4, 100]


def test_comments_that_hold_sql_run(project, warehouse):
    dumped = """/*M!999999\\- enable the sandbox mode */
        DELIMITER ;;
        /*!50003 CREATE*/ /*!50017 DEFINER=`root`@`localhost`*/ /*!50003 TRIGGER plus BEFORE INSERT
        ON t FOR EACH ROW BEGIN SET NEW.n = NEW.n + 10; END */;;
        DELIMITER ;"""
    sql = """/*!50001 INSERT INTO t VALUES (1) */; INSERT INTO t VALUES (2) /*! , (3) */;
             /*M!100100 INSERT INTO t VALUES (4) */; /*!999998 INSERT INTO t VALUES (5) */"""
    expected = [11, 12, 13] + [14] * (warehouse.server.product == "mariadb")
    if warehouse.server.product == "mysql":  # whose versions have five digits
        sql = sql.replace("999998", "99999")
    assert loaded(project, warehouse, entry("setup", name="code", sql=dumped, transaction=False),
                  entry("fact", name="fill", sql=sql)) == expected


@pytest.mark.parametrize("sql, cause", [
    ("/*!50001 COMMIT */", "would part the step's data"),
    ("# it's\n/*!40000 TRUNCATE t */", "commit"),
    ("DELIMITER //\nDO 1//\nROLLBACK//", "would part the step's data"),
    ("DO /*! 1", "never closed")])
def test_no_comment_or_delimiter_hides_a_commit(project, warehouse, sql, cause):
    project.plan(warehouse, entry("fact", name="f", sql=sql))
    assert cause in project.run("run", expect=2).stderr


@pytest.mark.parametrize("comment", ["it's", "one; two", "not :this"])
def test_a_source_s_query_has_its_comments(project, warehouse, sqlite_warehouse, comment):
    warehouse.execute("INSERT INTO t VALUES (1), (2)")
    project.plan(sqlite_warehouse, f'[sources.s]\nurl = "{warehouse.url}"', entry(
        "fact", name="f", source="s", into="t", create=True,
        query=f"# {comment}\nSELECT n FROM t WHERE :window_end > '2000-01-01' /*! AND n > 1 */;"))
    project.run("check")
    log = project.run("run", "--until", day(1)).stderr
    assert sqlite_warehouse.column("SELECT n FROM t") == [2] and "warning" not in log
