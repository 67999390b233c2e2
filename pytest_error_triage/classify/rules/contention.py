"""Something is busy, held or not ready yet."""

from pytest_error_triage.classify.rules.spec import RuleSpec
from pytest_error_triage.model import ErrorType

_IN_USE = (
    r"being used by another process|WinError 3[23]\]|另一个程序正在使用|正由另一个?(进程|個處理序)"
    r"|別のプロセス(が使用中|で使用されて)"
)
#: What becomes ready by itself. A model or a form does so only when the code sees to it.
_SERVICE = (
    r"(container|pod|service|server|\bnode|database|\bdb|cluster|broker|deployment|endpoint|backend"
    r"|\bhost|replica|shard|daemon|upstream|\bapi|system|postgres(ql)?|mysql|redis|kafka"
    r"|elasticsearch|mongo|rabbitmq|selenium|emulator)s?\b:?"
)

SPECS = (
    RuleSpec(
        "rate-limit",
        ErrorType.TRANSIENT,
        "rate limited (HTTP {status}) | rate limited",
        "Send fewer requests to {service}, or raise its rate limit.",
        types="ThrottlingException ProvisionedThroughputExceededException TooManyRequestsException"
        " RateLimitExceededException"
        " ThrottlingQuotaExceededError",
        codes="Throttling ThrottlingException ThrottledException RequestThrottled SlowDown"
        " RequestThrottledException TooManyRequestsException RequestLimitExceeded"
        " ProvisionedThroughputExceededException BandwidthLimitExceeded EC2ThrottledException"
        " PriorRequestNotComplete rateLimitExceeded userRateLimitExceeded RATE_LIMIT_EXCEEDED"
        " RequestRateTooLarge"
        " header:rate-limit",
        says=r"rate[ _-]?limits? (\w+ ){0,2}(exceeded|reached|hit)\b|secondary rate limit"
        r"|(exceed\w*|reached|hit|due to|triggered) [^\n.]{0,40}rate[ -]?limit|\bRate exceeded"
        r"|\b(are|is|was|being|been|got) (temporarily )?(rate[ -]?limited|throttled)"
        r"|toomanyrequests|(tokens|requests|queries|calls)[ _]per[ _](min|sec)|PerMinute"
        r"|reduce your request rate|Request rate is (too )?large|abuse detection"
        r"|Too many (concurrent|tokens, please wait)|(请求|访问|调用|操作)(过于|太)?频繁"
        r"|频率(超限|过高|限制)|速率限制|并发[^\n。]{0,6}(过高|上限|超)|レート制限"
        r"|リクエストが多すぎ|Quota exceeded for [^\n]{0,200}per (minute|second|100 seconds)"
        r"|(HTTP|HTTP Error|status|code):? 403\W{1,3}Too Many Requests|\bratelimited\b"
        r"|Flood control exceeded"
        r"|\b(qps|rpm|tpm|concurrency)\b[^\n.]{0,20}limit (\w+ )?(reached|exceeded)"
        r"|requests too (quickly|fast)|\btoo frequent|每(分钟|秒)[^\n。]{0,8}(限制|上限)"
        r"|Too many simultaneous|(请求|调用|访问)(次数|数)?[过太]多|触发了?(流控|限流)",
        status=(429,),
        general_types="*RateLimitError *RateLimitException *RateLimitExceeded *RateLimited"
        " *RateLimitExceededError *RateLimitedError TooManyRequests TooManyRequestsError"
        " ResourceExhausted *ThrottledError *ThrottlingError Throttled",
        general_codes="RESOURCE_EXHAUSTED ResourceExhausted rate_limit_exceeded rate_limit_error"
        " rate_limited ratelimited TooManyRequests"
        " *Throttled *ThrottledException *ThrottlingException *RateLimitExceeded",
        keywords=r"(?<![\w.-])rate[ -]limit(ed|ing)?\b(?![=-])|too many requests|\bthrottled\b"
        r"|限流(?!规则|配置|参数)"
        r"|\bslow down\b|throttling"
        r"|リクエスト数[^\n。]{0,8}(上限|制限)"
        r"|number of (requests|calls)\b[^\n.]{0,20} exceeded"
        r"|\b(request|call) (limit|rate) (has been |was )?(exceeded|reached)"
        r"|(qps|rpm|tpm) ?(限制|超限|exceeded)|限速"
        r"|concurrent requests[^\n.]{0,20} (reached|exceeded)|wait \d+ ?\w+ (before|and) (re)?try"
        r"|過於頻繁",
    ),
    RuleSpec(
        "deadlock",
        ErrorType.TRANSIENT,
        "lost to a concurrent transaction",
        "Retry the transaction in {code}, or stop the tests from sharing rows.",
        types="DeadlockDetected DeadlockDetectedError SerializationFailure TransactionRollbackError"
        " asyncpg.SerializationError redis.WatchError TransactionConflictException google.Aborted"
        " DeadlockLoserDataAccessException CannotAcquireLockException",
        codes="SQLSTATE:40001 SQLSTATE:40P01 MySQL:1213 ORA:00060 ORA:08177 ER_LOCK_DEADLOCK"
        " TransactionInProgressException WriteConflict TransientTransactionError"
        " TransactionConflict TransactionConflictException MongoDB:112",
        says=r"deadlock (detected|found|victim)|was deadlocked on|could not serialize access"
        r"|restart(ing)? transaction|\bwrite conflict|conflict with recovery|too much contention"
        r"|the object has been modified; please apply|检测到死锁|发[生现]死锁|デッドロック"
        r"|直列化アクセスができません|无法串行访问"
        r"|アクセスの直列化ができません|リカバリで競合|与恢复操作冲突"
        r"|tuple concurrently updated|Watched variable changed",
        general_codes="ABORTED",
        keywords=r"\bdeadlock\b|\bserialization failure|死锁"
        r"|Transaction was aborted",
        unless=r"_ModuleLock|would (\w+ ){0,2}deadlock",
        general_types="PessimisticLockingFailureException",
    ),
    RuleSpec(
        "locked",
        ErrorType.TRANSIENT,
        "{subject} is in use | {message}",
        "Find what else holds the lock that {code} needs: {message}.",
        types="LockNotAvailable LockNotAvailableError filelock.Timeout BlockingIOError LockTimeout"
        " AlreadyLocked InterruptedError",
        codes="EAGAIN EWOULDBLOCK EBUSY ETXTBSY EINTR WinError:32 WinError:33 WinError:10035"
        " SQLSTATE:55P03 SQLSTATE:55006 MySQL:1205 MySQL:3572 ORA:00054 SQLITE_BUSY SQLITE_LOCKED"
        " MongoDB:24",
        says=r"database (table |schema |file )?is (locked|busy)|Lock wait timeout|Text file busy"
        r"|(could not|unable to|failed to|cannot) (get|obtain|acquire) (the "
        r"|an? )?([\w-]+ ){0,3}lock"
        r"|Resource temporarily unavailable|resource busy|is being accessed by other users"
        r"|Another git process|lock \S{1,200} could not be acquired|Error acquiring the state lock"
        r"|another operation[^\n]{0,40} in progress|数据库(被|已)锁|データベースがロック|"
        + _IN_USE
        + r"|Could not set lock|lock is (already )?held|locked by another"
        + r"|\block held by"
        + r"|in progress (for|against) (this )?resource|container \S{1,80} is already in progress"
        + r"|设备或资源忙|ビジー状態です|(无法获[得取]|未能获取)锁|获取锁失败"
        + r"|ロック[^\n。]{0,8}取得(できません|に失敗)"
        + r"|文本文件忙|資源(暫時無法取得|忙碌)|无法获[得取][^\n。]{1,30}的锁|其他用户正在使用"
        + r"|他のユーザー(から|によって)アクセスされて"
        + r"|文件(正?被|已被)[^\n。]{0,8}占用|によってロックされて",
        unless=r"held by (this|the (same|current)) thread|not re-?entrant",
        status=(423,),
        refined=(("PermissionError FileNotFoundException", _IN_USE),),
    ),
    RuleSpec(
        "pool-exhausted",
        ErrorType.TRANSIENT,
        "no free connection",
        "Release connections sooner in {code}, or allow more of them.",
        types="PoolTimeout sqlalchemy.TimeoutError EmptyPoolError TooManyConnections"
        " TooManyConnectionsError MaxConnectionsError WaitQueueTimeoutError"
        " MaxClientsReachedError",
        codes="SQLSTATE:53300 MySQL:1040 MySQL:1203 ORA:12516 ORA:12519 PoolTimedOut ORA:12520",
        says=r"QueuePool limit of|\bpool (is |was )?(exhausted|full|empty)|Pool reached maximum"
        r"|too many (clients|connections)|remaining connection slots|max number of clients"
        r"|Connection is not available, request timed out|No connection available"
        r"|(connection|resource) from (the )?(connection )?pool|连接池(已满|已?耗尽)|连接数过多"
        r"|all pooled connections|pool is probably full|Timeout acquiring a connection"
        r"|exceeded the \S{1,30} resource \(current"
        r"|Local: Queue full|太多的客户|クライアント数が多すぎ"
        r"|Too many (pending|queued) requests|request queue is full|达到最大连接数"
        r"|接続数[^\n。]{0,4}(上限|最大)"
        r"|接続が多すぎ|残りの接続スロット|连接过多|剩余连接槽",
    ),
    RuleSpec(
        "port-in-use",
        ErrorType.TRANSIENT,
        "address already in use",
        "Stop what listens on {endpoint}, or bind to port 0."
        " | Free the port that {code} binds, or bind to port 0.",
        types="PortInUseException",
        codes="EADDRINUSE WinError:10048 AddrInUse",
        says=r"address (already )?in use|port is already allocated|Only one usage of each socket"
        r"|(port|…) (\S{1,6} )?(is |was )?(already )?in use|端口[^\n。]{0,10}占用|地址已[在被]使用"
        r"|只允许使用一次|(アドレス|ポート)[^\n。]{0,10}(既に|すでに)使用"
        r"|位址已經有?在使用"
        r"|どれか 1 つのみを使用できます",
    ),
    RuleSpec(
        "not-ready",
        ErrorType.TRANSIENT,
        "service is not ready: {message}",
        "Wait until {service} is ready before the tests start.",
        types="BusyLoadingError ClusterDownError TryAgainError MasterDownError CannotConnectNow"
        " CannotConnectNowError AdminShutdown NotPrimaryError NotMasterError NoBrokersAvailable"
        " *LeaderNotAvailable LeaderNotAvailableError LeaderNotAvailableException NodeNotReadyError"
        " NotLeaderForPartitionError NotLeaderForPartitionException NotLeaderOrFollowerException"
        " RebalanceInProgressError RebalanceInProgressException GroupCoordinatorNotAvailableError"
        " CoordinatorNotAvailableError NotCoordinatorError NotEnoughReplicasError"
        " NotEnoughReplicasException ModelNotReadyException NoHostAvailable"
        " CoordinatorLoadInProgressError NotControllerError BrokerNotAvailable*"
        " ReplicaNotAvailable* NotEnoughReplicasAfterAppend* OffsetNotAvailable* StaleMetadata"
        " ConcurrentTransactions* FencedLeaderEpoch* CrashShutdown SlotNotCoveredError",
        codes="SQLSTATE:57P01 SQLSTATE:57P02 SQLSTATE:57P03 MySQL:1053 ORA:01033 CLUSTERDOWN"
        " TRYAGAIN MASTERDOWN NotWritablePrimary PrimarySteppedDown ShutdownInProgress"
        " InterruptedAtShutdown InterruptedDueToReplStateChange RetryableWriteError"
        " LEADER_NOT_AVAILABLE NOT_LEADER_FOR_PARTITION NOT_LEADER_OR_FOLLOWER NOT_COORDINATOR"
        " COORDINATOR_NOT_AVAILABLE REBALANCE_IN_PROGRESS _ALL_BROKERS_DOWN NoBrokersAvailable"
        " ORA:12528 ORA:01089 DatabaseResumingException resourceNotReady MongoDB:134",
        says=r"\bis (still )?(starting up|shutting down|restarting|warming up|in recovery mode)"
        r"|not (yet|currently) accepting connections|loading the dataset in memory|Redis is busy"
        r"|(model|server) is (currently |still )?(loading|initiali[sz]ing)|\bLoading model\b(?! \w)"
        r"|due to administrator command|etcdserver: (leader changed|no leader)|node is recovering"
        r"|no endpoints available for service|write against a read only (replica|slave)"
        r"|is not running yet"
        r"|Leader not available|not the leader for|is waiting to start: ContainerCreating"
        r"|服务正在(启动|重启)|起動中です"
        r"|group has already rebalanced|connection pool paused|No primary (available|found)"
        r"|leadership election|\bno leader\b|group is rebalancing"
        r"|coordinator is (loading|not available)"
        r"|(did not|failed to) (start|become \w+|come up) (with)?in \d"
        r"|(error|failure|errmsg)\W{1,4}not (master|primary)\b"
        r"|(did not|failed to) start \w+ing (\w+ )?(with)?in \d"
        r"|システムは(起動|停止|シャットダウン)(処理)?(中|しています)"
        r"|系统(正在)?(启动|停止|关闭)中|模型正在加载"
        r"|Waiting for coordinator"
        r"|管理者コマンドにより|由于管理员命令|システムは(リカバリモード|まだ接続を受け付け)"
        r"|数据库系统(正在(启动|关闭)|在恢复模式|尚未接受连接)"
        r"|not yet prepared node",
        status=(425,),
        keywords=rf"{_SERVICE}( \S{{1,80}}){{0,4}} (is |are |was )?(still )?not (yet )?ready\b"
        r"(?!\W{1,3}call )"
        r"|\bnot (yet )?ready\W{1,3}(after \d|(please )?(retry|try again|wait)|within \d)"
        r"|not (yet )?ready to (accept|serve)|greylist",
        general_codes="SMTP:421 SMTP:450 SMTP:451",
    ),
    RuleSpec(
        "stale-element",
        ErrorType.TRANSIENT,
        "the page changed under the test",
        "Make {code} wait for the page to settle, then find the element again.",
        types="StaleElementReferenceException StaleElementReferenceError"
        " ElementClickInterceptedException",
        says=r"stale element|Element is not attached to the|Execution context was destroyed"
        r"|(is|was|got) detached from (the )?(DOM|document)|frame (was|got) detached"
        r"|element click intercepted|interrupted by another navigation"
        r"|page is navigating and changing|Node with given id does not belong to the document",
    ),
)
